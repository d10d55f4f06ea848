#pragma once

namespace lowbit {

/// Makes SIGINT, SIGTERM and SIGHUP remove the process's partial outputs before they end it. A signal that the
/// process was started to ignore, as under nohup, stays ignored.
void discard_partials_on_termination();

}  // namespace lowbit
