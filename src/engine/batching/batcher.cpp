#include "engine/batching/batcher.h"

#include <algorithm>
#include <utility>

#include "base/memory.h"
#include "base/memory_budget.h"
#include "engine/shared_length.h"
#include "model/model.h"
#include "model/pictures/picture_tokens.h"

namespace lowbit {
namespace {

/// Replies stall for as long as a step takes, so beside them prefill gets only this fraction of a batch.
constexpr size_t kPrefillShareBesideDecode = 4;
/// 64 MB. A whole batch of a large vocabulary would take more memory than a small model does.
constexpr size_t kMostLogitsPerStep = size_t{16} << 20;
/// Fewer tokens than this are sooner computed twice than waited for.
constexpr size_t kWorthWaitingFor = 32;
/// A prompt ends by opening the reply, as with "<think>", and the next turn's prompt may leave that out. Recurrent
/// state cannot be cut back, so its snapshot is taken this many tokens before the end.
constexpr size_t kReplyOpeningTokens = 8;
constexpr double kFailureSeconds = 10;

}  // namespace

TokenCounts& TokenCounts::operator+=(const TokenCounts& other) {
  prefilled += other.prefilled;
  reused += other.reused;
  decoded += other.decoded;
  generated += other.generated;
  drafts.drafted += other.drafts.drafted;
  drafts.accepted += other.drafts.accepted;
  return *this;
}

Batcher::Batcher(Context& context, const PrefixLimits& limits, Speculator* speculator, MakeRoom make_room)
    : context_(context),
      prefixes_(context, limits),
      speculator_(speculator),
      make_room_(std::move(make_room)),
      scratch_(context.pool().size()) {}

void Batcher::add(std::unique_ptr<Job> job, Sequence* sequence) {
  const Job::Feed feed = job->next_feed();
  if (feed.tokens.empty()) return job->finish(nullptr, 0);
  Job::Scope scope = job->cache_scope();
  if (scope && !context_.model().adapters().empty()) scope = fmt::format("{}:{}", job->adapters(), *scope);
  Slot& slot = slots_.emplace_back(Slot{std::move(job), std::move(scope), feed, sequence});
  slot.turn_point = turn_point_of(feed);
  if (sequence != nullptr) counts_.reused += slot.reused = sequence->keep_prefix_of(slot.reusable());
}

/// A multiple-choice job rewinds to its first scored position for each choice, so the snapshot must not be later.
size_t Batcher::turn_point_of(const Job::Feed& feed) const {
  if (!context_.has_slots()) return feed.tokens.size();
  return std::min(feed.first_logits, feed.tokens.size() - std::min(kReplyOpeningTokens, feed.tokens.size()));
}

TokenCounts Batcher::step(const Pace& pace) {
  job_error_ = nullptr;
  try {
    end_cancelled();
    retire_ended();
    if (!slots_.empty()) run_step(pace);
  } catch (...) {
    fail_all(std::current_exception());
  }
  return std::exchange(counts_, {});
}

void Batcher::run_step(const Pace& pace) {
  open_sequences();
  const std::span<const float> logits = compute();
  if (pace && counts_.decoded == 0) pace(0);
  end_cancelled();
  hand_out(logits);
  if (pace && counts_.generated > 0) pace(1);
  for (Slot& slot : slots_) {
    if (!slot.has_ended && slot.sequence != nullptr && slot.pending() == 0) fetch_next_feed(slot);
  }
  retire_ended();
}

void Batcher::open_sequences() {
  for (Slot& slot : slots_) {
    if (slot.sequence != nullptr || waits_for_shared_prefill(slot)) continue;
    const PrefixCache::Match match = prefixes_.best_match(slot.scope, slot.reusable());
    slot.cached_sequence = prefixes_.open(match);
    slot.sequence = slot.cached_sequence.get();
    context_.set_adapters(slot.sequence->id(), slot.job->adapters());
    // Where two prompts have parted, a third is likely to.
    slot.sequence->snapshot();
    if (match.shared >= match.reusable + kWorthWaitingFor) slot.branch_point = match.shared;
    counts_.reused += slot.reused = match.reusable;
  }
}

/// Whether another job has yet to prefill a start of the prompt that the two share. If it has, the cache gets that now.
bool Batcher::waits_for_shared_prefill(const Slot& slot) {
  if (!prefixes_.remembers(slot.scope)) return false;
  for (const Slot& other : slots_) {
    if (other.sequence == nullptr || !other.is_first_feed || other.scope != slot.scope) continue;
    const size_t shared = shared_length(other.feed.tokens, slot.reusable());
    if (shared < kWorthWaitingFor) continue;
    if (shared < prefixes_.best_match(slot.scope, slot.reusable()).reusable + kWorthWaitingFor) continue;
    if (other.sequence->size() < shared) return true;
    prefixes_.remember(slot.scope, *other.sequence);
  }
  return false;
}

/// Beside other jobs, a step has rows enough without a draft.
std::span<const float> Batcher::compute() {
  wanted_.clear();
  if (speculator_ != nullptr && slots_.size() == 1 && slots_.front().feed.is_decode() &&
      slots_.front().pending() == 1) {
    try {
      return decode_with_draft(slots_.front());
    } catch (const OutOfMemory&) {
      wanted_.clear();  // A plain step follows, for which room can be made.
    }
  }
  drafted_slot_ = nullptr;
  return compute_batch();
}

std::span<const float> Batcher::decode_with_draft(Slot& slot) {
  if (std::exchange(drafted_slot_, &slot) != &slot) {
    // How soon a draft model catches up would tell one client what another has sent.
    const bool is_same_client = slot.scope ? slot.scope == drafted_scope_ : slot.job.get() == drafted_job_;
    if (!is_same_client) speculator_->forget_text();
    drafted_scope_ = slot.scope;
    drafted_job_ = slot.job.get();
    speculator_->begin(*slot.sequence);
  }
  if (speculator_->prefill_batch()) return {};
  const Job::Feed& feed = slot.feed;
  const auto forced = [&](size_t most) { return slot.job->forced_tokens(most); };
  const auto logits = speculator_->advance(*slot.sequence, feed.tokens.back(), *feed.sampler, feed.tokens_left, forced);
  wanted_.push_back({&slot, feed.first_logits});
  counts_.decoded = 1;
  counts_.drafts = speculator_->take_counts();
  set_failure(std::nullopt);
  return logits;
}

/// Fewer rows need less room for their activations and logits, and cost nobody a reply, so that is tried first.
std::span<const float> Batcher::compute_batch() {
  std::span<const float> logits;
  for (size_t most_prefill_rows = SIZE_MAX;;) {
    const size_t prefill_rows = plan_rows(most_prefill_rows);
    if (rows_.empty()) return {};
    try {
      logits = context_.step(rows_);
      break;
    } catch (const OutOfMemory&) {
      if (const size_t tried = std::min(prefill_rows, most_prefill_rows); tried > 1) {
        most_prefill_rows = tried / 2;
      } else if (!prefixes_.forget_oldest() && !drop_snapshots() && !(make_room_ && make_room_())) {
        end_longest(std::current_exception());
      }
    }
  }
  set_failure(std::nullopt);
  for (Slot& slot : slots_) note_computed(slot);
  return logits;
}

/// Jobs in prefill share the rows equally, so a short prompt does not wait behind a long one. They go shortest first,
/// and what one leaves of its share passes to the rest.
size_t Batcher::plan_rows(size_t most_prefill_rows) {
  rows_.clear();
  wanted_.clear();
  std::vector<Slot*> prefilling;
  for (Slot& slot : slots_) {
    slot.rows = 0;
    if (slot.sequence == nullptr) continue;
    // This also follows a step that failed midway, and left the sequence at an earlier snapshot.
    slot.sequence->drop_draft();
    if (slot.feed.is_decode()) {
      plan_rows_of(slot, 1);
    } else {
      prefilling.push_back(&slot);
    }
  }
  if (context_.model().spec().is_bidirectional)
    return plan_whole_texts(prefilling, std::min(context_.batch(), most_prefill_rows));
  std::ranges::sort(prefilling, {}, &Slot::pending);
  const size_t decode_rows = rows_.size();
  size_t room =
      std::min(ceil_div(context_.batch(), decode_rows == 0 ? 1 : kPrefillShareBesideDecode), most_prefill_rows);
  for (size_t index = 0; index < prefilling.size(); ++index) {
    plan_rows_of(*prefilling[index], ceil_div(room, prefilling.size() - index));
    room -= std::min(room, prefilling[index]->rows);
  }
  return rows_.size() - decode_rows;
}

/// An encoder's tokens see each other, so a text is never split. The oldest one goes even if it is longer than the
/// room.
size_t Batcher::plan_whole_texts(std::span<Slot* const> slots, size_t room) {
  for (Slot* slot : slots) {
    const size_t length = slot->feed.tokens.size();
    if (!rows_.empty() && rows_.size() + length > room) continue;
    plan_rows_of(*slot, length);
    for (Row& row : std::span(rows_).last(length)) row.visible_end = length;
  }
  return rows_.size();
}

void Batcher::plan_rows_of(Slot& slot, size_t most) {
  const ModelSpec& spec = context_.model().spec();
  const size_t most_wanted = spec.is_bidirectional ? SIZE_MAX : kMostLogitsPerStep / spec.output_width();
  const size_t first = slot.sequence->size();
  const size_t hidden_states = speculator_ != nullptr ? speculator_->hidden_states_wanted() : 0;
  size_t end = std::min(slot.feed.tokens.size(), first + most);
  for (const size_t point : {slot.branch_point, slot.turn_point}) {
    if (slot.is_first_feed && first < point) end = std::min(end, point);
  }
  if (!slot.feed.pictures.empty() && !encode_pictures(slot, first, end)) return;
  for (size_t position = first; position < end; ++position, ++slot.rows) {
    const bool wants_logits = position >= slot.feed.first_logits && position < slot.feed.end_of_logits;
    if (wants_logits && position > first && wanted_.size() >= most_wanted) break;
    rows_.push_back(slot.sequence->row(position, slot.feed.tokens[position], wants_logits));
    rows_.back().wants_hidden_state = position + hidden_states >= slot.feed.tokens.size();
    rows_.back().token_type = position >= slot.feed.second_type_from ? 1 : 0;
    if (wants_logits) wanted_.push_back({&slot, position});
  }
  const std::span<Row> added = std::span(rows_).last(slot.rows);
  if (spec.has_rope_axes()) set_rope_coordinates(slot.feed.tokens.first(first), added);
  if (slot.pictures) slot.pictures->fill(spec, added);
}

bool Batcher::encode_pictures(Slot& slot, size_t first, size_t& end) try {
  if (slot.has_ended) return false;
  if (!slot.pictures) slot.pictures.emplace(slot.feed);
  end = slot.pictures->end_of_step(context_.model().spec(), first, end);
  return slot.pictures->encode(context_, prefixes_.remembers(slot.scope) ? slot.scope : std::nullopt, first, end);
} catch (const Error&) {
  slot.has_ended = true;
  slot.error = std::current_exception();
  return false;
}

/// Returns whether that freed any memory.
bool Batcher::drop_snapshots() {
  const size_t held = context_.kv_bytes_held();
  for (const Slot& slot : slots_) {
    if (slot.sequence != nullptr) slot.sequence->drop_snapshots();
  }
  return context_.kv_bytes_held() < held;
}

void Batcher::end_longest(const std::exception_ptr& error) {
  const auto length = [](const Slot& slot) { return slot.sequence != nullptr ? slot.sequence->size() + 1 : 0; };
  Slot& longest = *std::ranges::max_element(slots_, {}, length);
  longest.has_ended = true;
  longest.error = error;
  // The context's message gives the position of the step's last row, which may be the length of another client's text.
  if (rows_.back().sequence != longest.sequence->row(0, 0, false).sequence) {
    longest.error = std::make_exception_ptr(OutOfMemory(fmt::format(
        "out of memory: no room to go on from {} tokens beside other requests; use a shorter text, or try again later",
        longest.sequence->size())));
  }
  retire_ended();
}

/// Snapshots let a later prompt go back to where it parts from this one, though a sliding window has moved on. Since
/// that may be anywhere, one is taken before any page is given up, while the cache has room and it copies no slots.
void Batcher::note_computed(Slot& slot) {
  if (slot.rows == 0) return;
  Sequence& sequence = *slot.sequence;
  sequence.note_computed(slot.feed.tokens.subspan(sequence.size(), slot.rows));
  (slot.feed.is_decode() ? counts_.decoded : counts_.prefilled) += slot.rows;
  if (!slot.is_first_feed) return;

  const bool ends_prompt = slot.pending() == 0;
  const bool is_turn_point = sequence.size() == slot.turn_point;
  const bool is_cached = slot.cached_sequence && prefixes_.remembers(slot.scope);
  const bool is_cheap = sequence.will_slide() && prefixes_.has_room() && !context_.has_slots();
  // A caller's own sequence keeps only the latest prompt's, for a template that rewrites the reply in the next prompt.
  if (is_turn_point && !slot.cached_sequence) {
    sequence.drop_snapshots();
    sequence.snapshot();
  }
  if (is_cached && (is_turn_point || is_cheap || sequence.size() == slot.branch_point)) sequence.snapshot();
  if (is_turn_point && context_.has_slots()) sequence.snapshot();
  if (is_cached && ends_prompt) prefixes_.remember(slot.scope, sequence);
}

void Batcher::hand_out(std::span<const float> logits) {
  const size_t width = context_.model().spec().output_width();
  context_.pool().for_each(wanted_.size(), [&](size_t index, int worker) {
    WantedRow& row = wanted_[index];
    if (row.slot->has_ended) return;
    try {
      row.generated = row.slot->job->take(row.position, logits.subspan(index * width, width), scratch_[worker]);
    } catch (...) {
      row.error = std::current_exception();
    }
  });
  for (size_t first = 0, end = 0; first < wanted_.size(); first = end) {
    Slot& slot = *wanted_[first].slot;
    for (; end < wanted_.size() && wanted_[end].slot == &slot; ++end) {
      counts_.generated += wanted_[end].generated ? 1 : 0;
      if (!slot.error) slot.error = wanted_[end].error;
    }
    if (slot.error) slot.has_ended = true;
    if (slot.has_ended) continue;
    slot.job->take_rows(wanted_[first].position, logits.subspan(first * width, (end - first) * width));
  }
}

void Batcher::fetch_next_feed(Slot& slot) {
  slot.feed = slot.job->next_feed();
  slot.is_first_feed = false;
  slot.branch_point = 0;
  slot.pictures.reset();
  slot.has_ended = slot.feed.tokens.empty();
  if (!slot.has_ended && !slot.feed.is_decode()) slot.sequence->keep_prefix_of(slot.reusable());
}

void Batcher::end_cancelled() {
  for (Slot& slot : slots_) slot.has_ended = slot.has_ended || slot.job->is_cancelled();
}

/// Even a cancelled prompt is remembered, since clients that time out try again.
void Batcher::retire_ended() {
  for (auto slot = slots_.begin(); slot != slots_.end();) {
    if (!slot->has_ended) {
      ++slot;
      continue;
    }
    if (drafted_slot_ == &*slot) drafted_slot_ = nullptr;
    if (drafted_job_ == slot->job.get()) drafted_job_ = nullptr;
    if (slot->sequence != nullptr) slot->sequence->drop_draft();
    if (slot->cached_sequence && !slot->error) prefixes_.remember(slot->scope, *slot->sequence);
    Slot ended = std::move(*slot);
    slot = slots_.erase(slot);
    ended.cached_sequence.reset();
    if (!job_error_) job_error_ = ended.error;
    ended.job->finish(ended.error, ended.reused);
  }
}

/// For a fault that is no single job's.
void Batcher::fail_all(const std::exception_ptr& error) {
  // First, so that whoever hears of the error finds it in `failure` too.
  set_failure(message_of(error));
  job_error_ = error;
  // Earlier steps may have met the same fault before it was noticed.
  while (prefixes_.forget_oldest()) {
  }
  for (Slot& slot : slots_) {
    slot.has_ended = true;
    slot.error = error;
  }
  retire_ended();
}

void Batcher::throw_if_a_job_failed() const {
  if (job_error_) std::rethrow_exception(job_error_);
}

std::optional<std::string> Batcher::failure() const {
  const std::scoped_lock lock(failure_mutex_);
  return since_failure_.seconds() < kFailureSeconds ? failure_ : std::nullopt;
}

void Batcher::set_failure(std::optional<std::string> error) {
  const std::scoped_lock lock(failure_mutex_);
  failure_ = std::move(error);
  since_failure_ = {};
}

std::string message_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& known) {
    return known.what();
  } catch (...) {
    return "an exception of unknown type";
  }
}

}  // namespace lowbit
