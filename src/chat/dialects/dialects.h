#pragma once

#include "chat/dialect.h"

namespace lowbit {

// Each has a file of its own, and a place in `all_dialects`.

Dialect apertus_dialect();
Dialect apriel_dialect();
Dialect command_a_dialect();
Dialect command_r_dialect();
Dialect deepseek3_dialect();
Dialect dsml_dialect();
Dialect functionary_dialect();
Dialect gemma4_dialect();
Dialect gigachat_dialect();
Dialect glm_dialect();
Dialect granite3_dialect();
Dialect harmony_dialect();
Dialect hermes_dialect();
Dialect hunyuan_dialect();
Dialect ifm_dialect();
Dialect kimi2_dialect();
Dialect kimi3_dialect();
Dialect lfm2_dialect();
Dialect llama3_dialect();
Dialect minicpm_dialect();
Dialect minimax1_dialect();
Dialect minimax2_dialect();
Dialect mistral_dialect();
Dialect nemotron2_dialect();
Dialect pangu_dialect();
Dialect qwen_xml_dialect();
Dialect seed_dialect();
Dialect smollm2_dialect();
Dialect solar_dialect();

}  // namespace lowbit
