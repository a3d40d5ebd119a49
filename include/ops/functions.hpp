// The functions that opkiln has, as expressions in `ops::fn`. Operands that are left out are the
// kernel's inputs, in order: `fn::add<>` is `fn::add<arg<0>, arg<1>>`.
#pragma once

#include <ops/functions/activations.hpp>
#include <ops/functions/arithmetic.hpp>
#include <ops/functions/conversions.hpp>
#include <ops/functions/elementary.hpp>
#include <ops/functions/logic.hpp>
