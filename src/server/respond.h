#pragma once

#include <string>

#include "engine/batching/scheduler.h"
#include "server/http.h"
#include "server/metrics.h"
#include "server/request.h"

namespace lowbit {

/// Runs a request's jobs, and answers with one JSON object or with server-sent events. The jobs are cancelled if the
/// client hangs up. A full queue is an ApiError.
HttpResponse respond_to(GenerationRequest request, const HttpRequest& http, const std::string& model_name,
                        Scheduler& scheduler, Metrics& metrics);

}  // namespace lowbit
