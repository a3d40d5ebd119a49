// Target regions: code between BEGIN and END may use an instruction set that the command line
// does not enable. Include every other header before a region, so that it stays baseline code.
#pragma once

#define OPKILN_PRAGMA(text) _Pragma(#text)

#ifdef __clang__
#define OPKILN_BEGIN_TARGET(features) \
  OPKILN_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define OPKILN_END_TARGET OPKILN_PRAGMA(clang attribute pop)
#else
#define OPKILN_BEGIN_TARGET(features) \
  OPKILN_PRAGMA(GCC push_options) OPKILN_PRAGMA(GCC target(features))
#define OPKILN_END_TARGET OPKILN_PRAGMA(GCC pop_options)
#endif
