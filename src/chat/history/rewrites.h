#pragma once

#include "chat/history/history.h"

namespace lowbit {

// Each of these says the same with less of what a template may lack. None loses a text or a call.

/// Gives calls and their results short ids, and results their tools' names.
void renumber_calls(History& history);

/// Turns arguments into strings of JSON.
void stringify_arguments(History& history);

/// Gives each call a message of its own, followed by its result.
void split_calls(History& history);

/// Moves the text beside calls into a message before them.
void split_text_from_calls(History& history);

/// Writes calls into their messages' text, as the model would.
void write_calls_as_text(History& history, const CallForm& form);

/// Turns tools' results into the user's messages, one for each run of them.
void write_results_as_text(History& history);

/// Leaves only the roles user, assistant, tool, and system at the start. Each message gets what templates take for
/// granted in its role: a string as its content, and for the assistant, reasoning, if only an empty one.
void simplify_roles(History& history);

/// Joins neighbours of one role, and starts the turns with the user's.
void alternate_roles(History& history);

/// Moves the system prompt into the user's first message.
void fold_system_prompt(History& history);

/// Makes the whole conversation one message of the user's.
void fold_conversation(History& history);

/// Adds to the system prompt, or adds one.
void append_to_system_prompt(History& history, const jinja::Text& text);

}  // namespace lowbit
