#pragma once

#include "server/generation_request.h"
#include "server/http/http.h"
#include "server/metrics.h"
#include "server/models/loaded_models.h"

namespace lowbit {

/// Runs a request's jobs, and answers with what its writer makes of them, whole or as a stream. The jobs are cancelled
/// if the client hangs up. A full queue is an ApiError. `http` must outlive the response.
HttpResponse respond_to(GenerationRequest request, ModelLease model, HttpRequest& http, Metrics& metrics);

}  // namespace lowbit
