#include "capi/boundary.h"
#include "capi/polled_scheduler.h"

struct lowbit_scheduler {
  lowbit::capi::PolledScheduler scheduler;
};

using namespace lowbit::capi;

lowbit_status lowbit_scheduler_create(const lowbit_model* model, const lowbit_scheduler_options* options,
                                      lowbit_scheduler** scheduler) {
  return guarded([&] {
    lowbit_scheduler*& result = cleared(scheduler, "scheduler");
    const lowbit_scheduler_options given = read_struct(options, "options");
    lowbit::SchedulerOptions scheduling{.parallel = parallel_count(given.parallel)};
    if (given.prefix_cache_bytes != 0) scheduling.prefixes.bytes = given.prefix_cache_bytes;
    result = new lowbit_scheduler{
        PolledScheduler(*required(model, "model"), read_struct(given.session, "session"), scheduling)};
  });
}

void lowbit_scheduler_free(lowbit_scheduler* scheduler) {
  delete scheduler;
}

lowbit_status lowbit_scheduler_describe(lowbit_scheduler* scheduler, lowbit_scheduler_info* info) {
  return guarded([&] { write_struct(required(scheduler, "scheduler")->scheduler.info(), info, "info"); });
}

lowbit_status lowbit_scheduler_submit(lowbit_scheduler* scheduler, const lowbit_request* request, uint64_t id) {
  return guarded([&] { required(scheduler, "scheduler")->scheduler.submit(*required(request, "request"), id); });
}

lowbit_status lowbit_scheduler_cancel(lowbit_scheduler* scheduler, uint64_t id) {
  return guarded([&] { required(scheduler, "scheduler")->scheduler.cancel(id); });
}

lowbit_status lowbit_scheduler_poll(lowbit_scheduler* scheduler, uint32_t timeout_ms, const lowbit_listener* listener) {
  return guarded([&] {
    const lowbit_listener given = read_struct(required(listener, "listener"), "listener");
    required(scheduler, "scheduler")->scheduler.poll(std::chrono::milliseconds(timeout_ms), given);
  });
}
