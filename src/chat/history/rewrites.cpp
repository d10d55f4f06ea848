#include "chat/history/rewrites.h"

#include <map>
#include <string>
#include <utility>
#include <vector>

namespace lowbit {
namespace {

using jinja::Text;

bool is_system(const PastMessage& message) {
  return message.role == "system" || message.role == "developer";
}

Text labelled(const PastMessage& message) {
  return Text(message.role + ": ", jinja::Author::user) + message.text;
}

}  // namespace

void renumber_calls(History& history) {
  size_t count = 0;
  std::map<std::string, const PastCall*> by_old_id;
  for (PastMessage& message : history) {
    for (PastCall& call : message.calls) by_old_id[std::exchange(call.id, numbered_call_id(count++))] = &call;
    if (message.role != "tool") continue;
    const auto call = by_old_id.find(message.call_id);
    message.call_id = call != by_old_id.end() ? call->second->id : numbered_call_id(count++);
    if (call != by_old_id.end()) message.fields.emplace("name", Json(call->second->name));
  }
}

void stringify_arguments(History& history) {
  for (PastMessage& message : history) {
    for (PastCall& call : message.calls) {
      if (!call.arguments.is_string()) call.arguments = spaced_json(call.arguments);
    }
  }
}

void split_calls(History& history) {
  History split;
  for (size_t next = 0; next < history.size();) {
    PastMessage message = std::move(history[next++]);
    if (message.calls.size() < 2) {
      split.push_back(std::move(message));
      continue;
    }
    std::multimap<std::string, size_t> results;
    for (; next < history.size() && history[next].role == "tool"; ++next) results.emplace(history[next].call_id, next);
    for (PastCall& call : std::exchange(message.calls, {})) {
      const auto result = results.lower_bound(call.id);
      const bool is_answered = result != results.end() && result->first == call.id;
      message.calls.push_back(std::move(call));
      split.push_back(std::exchange(message, {message.role}));
      if (is_answered) split.push_back(std::move(history[results.extract(result).mapped()]));
    }
    for (const auto& [id, index] : results) split.push_back(std::move(history[index]));
  }
  history = std::move(split);
}

void split_text_from_calls(History& history) {
  History split;
  for (PastMessage& message : history) {
    std::vector<PastCall> calls = message.text.empty() ? std::vector<PastCall>() : std::exchange(message.calls, {});
    split.push_back(std::move(message));
    if (!calls.empty()) split.push_back({.role = "assistant", .calls = std::move(calls)});
  }
  history = std::move(split);
}

void write_calls_as_text(History& history, const CallForm& form) {
  for (PastMessage& message : history) {
    if (!message.calls.empty()) message.set_text(message.text, write_calls(form, std::exchange(message.calls, {})));
  }
}

// Without the last sentence, SmolLM2 answers most results with the same call again. A sentence that speaks of further
// calls makes that worse.
void write_results_as_text(History& history) {
  History written;
  for (size_t next = 0; next < history.size();) {
    if (history[next].role != "tool") {
      written.push_back(std::move(history[next++]));
      continue;
    }
    PastMessage& results = written.emplace_back(PastMessage{"user"});
    for (; next < history.size() && history[next].role == "tool"; ++next) {
      results.set_text(results.text, Text("The tool returned:\n") + history[next].text);
    }
    results.set_text(results.text, Text("If that is all you need, tell me the answer in plain words."));
  }
  history = std::move(written);
}

void simplify_roles(History& history) {
  History simple;
  for (PastMessage& message : history) {
    message.set_text(message.text);
    if (message.role == "assistant") message.fields.emplace("reasoning_content", "");
    if (is_system(message) && simple.size() == 1 && is_system(simple.front())) {
      simple.front().set_text(simple.front().text, message.text);
      continue;
    }
    if (is_system(message) && simple.empty()) {
      message.role = "system";
    } else if (message.role != "user" && message.role != "assistant" && message.role != "tool") {
      message.text = labelled(message);
      message.role = "user";
    }
    simple.push_back(std::move(message));
  }
  history = std::move(simple);
}

void alternate_roles(History& history) {
  History joined;
  for (PastMessage& message : history) {
    if (message.role == "assistant" && (joined.empty() || is_system(joined.back()))) joined.push_back({"user"});
    const bool joins = !joined.empty() && joined.back().role == message.role && message.role != "tool" &&
                       joined.back().calls.empty() && message.calls.empty();
    if (joins) {
      joined.back().set_text(joined.back().text, message.text);
    } else {
      joined.push_back(std::move(message));
    }
  }
  if (is_system(joined.back())) joined.push_back({"user"});
  history = std::move(joined);
}

void fold_system_prompt(History& history) {
  if (is_system(history.front())) history.front().role = "user";
  alternate_roles(history);
}

void fold_conversation(History& history) {
  PastMessage whole{"user"};
  for (const PastMessage& message : history) whole.set_text(whole.text, labelled(message));
  history = {std::move(whole)};
}

void append_to_system_prompt(History& history, const Text& text) {
  if (!is_system(history.front())) history.insert(history.begin(), {"system"});
  history.front().set_text(history.front().text, text);
}

}  // namespace lowbit
