// The CPU backend of local and its gradients.
#pragma once

#include <span>
#include <utility>

#include <ops/backend/cpu/conv.hpp>
#include <ops/local.hpp>

#define OPKILN_KERNEL_FILE <ops/backend/cpu/local/all.inc>
#include <ops/backend/cpu/isa/for_each.inc>
