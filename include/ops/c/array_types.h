/* The types of the C interface of the operators on arrays. The rules of types.h hold here too. */
#ifndef OPKILN_C_ARRAY_TYPES_H
#define OPKILN_C_ARRAY_TYPES_H

#include <ops/c/types.h>

/* NOLINTBEGIN(modernize-*, performance-enum-size, *-avoid-c-arrays): this is C99. */

/* Both lists have `rank` numbers, at most 8, and are copied. */
typedef struct opkiln_array {
  size_t rank;
  const ptrdiff_t* shape;
  const ptrdiff_t* strides; /* In elements. Null for C order without gaps. */
} opkiln_array;

enum {
  OPKILN_LINEAR = 0,
  OPKILN_FLOOR = 1,
  OPKILN_CEIL = 2,
  OPKILN_NEAREST_DOWN = 3,
  OPKILN_NEAREST_UP = 4
};
enum { OPKILN_HALF_PIXEL = 0, OPKILN_ALIGN_CORNERS = 1, OPKILN_ASYMMETRIC = 2 };

/* One struct for all of them. Each refuses the fields that it does not have. */
typedef struct opkiln_array_problem {
  size_t struct_size;
  const opkiln_array* inputs; /* One for each input. A normalisation has only that of the first. */
  size_t input_count;
  opkiln_array output;   /* Only where the operator takes strides. If left out, it has no gaps. */
  const ptrdiff_t* axes; /* Of reduce; or the one of gather, resize and layer_normalization. */
  size_t axis_count;
  ptrdiff_t height, width; /* These four are of resize. */
  int32_t interpolation;
  int32_t coordinates;
  ptrdiff_t groups;   /* Of group_normalization. 1 if left out. */
  float epsilon;      /* Of the normalisations. 1e-5 if left out. */
  int32_t keeps_mean; /* Of layer_normalization. */
  float scale;        /* These two are of attention. The scale is 1 if left out. */
  int32_t zeroes_nan_rows;
} opkiln_array_problem;

/* Plain memory of the caller's. It may be copied, is never freed, and can serve many threads. */
typedef struct opkiln_array_plan {
  void* opaque[320];
} opkiln_array_plan;

typedef struct opkiln_array_description {
  size_t struct_size;
  size_t rank; /* These two are the output's. */
  ptrdiff_t shape[8];
  size_t workspace_bytes;
  const char* instruction_set;
} opkiln_array_description;
/* NOLINTEND(modernize-*, performance-enum-size, *-avoid-c-arrays) */

#endif
