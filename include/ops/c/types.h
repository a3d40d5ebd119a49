/* The types of opkiln's C interface. Every generated header holds a copy, and they can be mixed.
 *
 * A field that is zero is left out. A struct with a `struct_size` may grow at its end in a later
 * release: set that field to `sizeof` the struct. A library takes the struct of any earlier
 * release, and that of a later one whose new fields are zero. The other structs never change. */
#ifndef OPKILN_C_TYPES_H
#define OPKILN_C_TYPES_H

/* NOLINTBEGIN(modernize-*, performance-enum-size, *-avoid-c-arrays): this is C99. */
#include <stddef.h>
#include <stdint.h>

/* What every function returns. */
enum {
  OPKILN_OK = 0,
  OPKILN_INVALID_PROBLEM = 1, /* The problem cannot be planned, or the plan is empty. */
  OPKILN_INVALID_TENSOR = 2,  /* An argument is not what the plan needs. */
  OPKILN_OVERFLOW = 3,        /* A size is past a stated limit. */
  OPKILN_OVERLAP = 4,         /* An output shares memory with another argument. */
  OPKILN_SHORT_BUFFER = 5,    /* The workspace, or the storage for packed weights, is too small. */
  OPKILN_WRONG_WEIGHTS = 6,   /* The weights were packed by a plan that differs. */
  OPKILN_OPTION_MISMATCH = 7, /* The problem contradicts an option that the kernel fixes. */
  OPKILN_MISSING_KERNEL = 8,  /* The message quotes the manifest entry to add. */
  OPKILN_UNSUPPORTED_CPU = 9, /* This processor runs none of the compiled instruction sets. */
  OPKILN_OUT_OF_MEMORY = 10,
  OPKILN_INVALID_CONTEXT = 11,
  OPKILN_NO_DEVICE = 12,         /* There is no GPU, or no driver for it. */
  OPKILN_DEVICE_FAILURE = 13,    /* The GPU's runtime or cuBLAS gave an error. */
  OPKILN_INDEX_OUT_OF_RANGE = 14 /* An index that was given as data is outside its table. */
};

typedef struct opkiln_error {
  char message[256];
} opkiln_error;

/* A kernel, in the words of a manifest: {"depthwise", "f32", "nchw44", "cpu"}. */
typedef struct opkiln_kernel {
  const char* op;
  const char* dtype;
  const char* layout;
  const char* backend;
} opkiln_kernel;

/* Logical extents, in this order whatever the layout. */
typedef struct opkiln_shape {
  ptrdiff_t n, c, h, w;
} opkiln_shape;

/* In elements. With channel blocks of B, element (n, c, y, x) lies at
 * n * batch + (c / B) * plane + y * row + x * pixel + c % B. In NHWC, `plane` is 1. */
typedef struct opkiln_strides {
  ptrdiff_t batch, plane, row, pixel;
} opkiln_strides;

typedef struct opkiln_size2 {
  ptrdiff_t h, w;
} opkiln_size2;

typedef struct opkiln_padding {
  ptrdiff_t top, left, bottom, right;
} opkiln_padding;

/* A code q stands for (q - zero_point) * scale. */
typedef struct opkiln_quantizer {
  float scale;
  int32_t zero_point;
} opkiln_quantizer;

enum { OPKILN_NEAREST_EVEN = 0, OPKILN_MEGDNN = 1, OPKILN_TFLITE = 2 };

typedef struct opkiln_quantization {
  opkiln_quantizer src;
  opkiln_quantizer filter; /* Leave the scale out when the weights carry one per channel. */
  opkiln_quantizer dst;
  opkiln_quantizer residual;
  float bias_scale; /* If given, it is checked to be the sum's. */
  int32_t rounding;
} opkiln_quantization;

enum {
  OPKILN_IDENTITY = 0,
  OPKILN_CLAMP = 1,
  OPKILN_HARD_SWISH = 2,
  OPKILN_SIGMOID = 3,
  OPKILN_SILU = 4,
  OPKILN_HARD_SIGMOID = 5,
  OPKILN_RELU = 101,
  OPKILN_RELU6 = 102
};

typedef struct opkiln_activation {
  int32_t function;
  float low, high; /* Of OPKILN_CLAMP, in real units. */
} opkiln_activation;

enum { OPKILN_CLOCKWISE = 0, OPKILN_COUNTERCLOCKWISE = 1, OPKILN_HALF_TURN = 2 };

/* What a stage of a fused convolution does to its sums, if it is not the last. */
typedef struct opkiln_inner_stage {
  opkiln_activation activation;
  opkiln_quantizer filter;
  opkiln_quantizer dst;
} opkiln_inner_stage;

/* One struct for all operators. Each refuses the fields that it does not have. A gradient takes the
 * problem of its forward operator. */
typedef struct opkiln_problem {
  size_t struct_size;
  opkiln_shape input;
  ptrdiff_t outputs;    /* Channels, of every convolution but depthwise. */
  ptrdiff_t groups;     /* 1 if left out, as are the multiplier, the stride and the dilation. */
  ptrdiff_t multiplier; /* Of depthwise. */
  opkiln_size2 window;
  opkiln_size2 stride;
  opkiln_size2 dilation;
  opkiln_padding padding;
  int32_t flip; /* Not zero for true convolution, with the window reversed. */
  int32_t rotation;
  opkiln_activation activation;
  opkiln_quantization quantization; /* Without weights, only `src` and `dst`. */
  /* Of a relayout: each output's input channel, then value * scale + offset. They are copied. */
  const ptrdiff_t* channels;
  size_t channel_count;
  const float* scale;
  size_t scale_count;
  const float* offset;
  size_t offset_count;
  opkiln_shape other_input; /* These two describe the second input of add and multiply. */
  opkiln_quantizer other;
  int32_t counts_padding; /* Of average_pool. */
  ptrdiff_t expanded;     /* These three are of separable and inverted_residual. */
  opkiln_inner_stage expand;
  opkiln_inner_stage depthwise;
  opkiln_size2 output_padding; /* Of conv_transpose. */
} opkiln_problem;

/* Plain memory of the caller's. It may be copied, is never freed, and can serve many threads. */
typedef struct opkiln_plan {
  void* opaque[320];
} opkiln_plan;

typedef struct opkiln_description {
  size_t struct_size;
  opkiln_shape input; /* These two are the forward operator's, also in the plan of a gradient. */
  opkiln_shape output;
  size_t filter_size;           /* Elements of all stages, in a format without blocks. */
  size_t packed_bytes;          /* Of the storage for packed weights. */
  size_t workspace_bytes;       /* To run with packed weights, or without any. */
  size_t plain_workspace_bytes; /* To run with plain weights. */
  const char* instruction_set;
} opkiln_description;

/* The order of a filter's elements. */
enum {
  OPKILN_OIHW = 0,
  OPKILN_OHWI = 1,
  OPKILN_HWIO = 2,
  OPKILN_OIHW4O = 3,
  OPKILN_OIHW8O = 4,
  OPKILN_OIHW4I4O = 5,
  OPKILN_OIHW4O4I = 6,
  OPKILN_OIHW8I8O = 7,
  OPKILN_LOCAL = 8
};

/* In the backend's memory, except the scales, which are on the host. Sizes count elements. */
typedef struct opkiln_weights {
  size_t struct_size;
  const void* filter;
  size_t filter_size;
  int32_t format;
  const void* bias;
  size_t bias_size;
  const float* scales; /* Of a quantized filter, one per output channel. */
  size_t scale_count;
  const struct opkiln_weights* next; /* Those of the next stage, in a fused convolution. */
} opkiln_weights;

/* Refers to the storage that the weights were packed into. */
typedef struct opkiln_packed {
  void* opaque[12];
} opkiln_packed;

/* A tensor in the plan's dtype and layout. Without a shape it has the plan's, and without strides
 * no gaps. `dl_tensor`, a DLTensor, takes the place of the other fields. */
typedef struct opkiln_input {
  const void* data;
  opkiln_shape shape;
  opkiln_strides strides;
  const void* dl_tensor;
} opkiln_input;

typedef struct opkiln_output {
  void* data;
  opkiln_shape shape;
  opkiln_strides strides;
  const void* dl_tensor;
} opkiln_output;

/* Of a filter or a bias. The size counts elements. */
typedef struct opkiln_gradient {
  void* data;
  size_t size;
  int32_t format;
} opkiln_gradient;

typedef struct opkiln_arguments {
  size_t struct_size;
  opkiln_input src; /* A data gradient reads the output's gradient here, and writes `dst`. */
  opkiln_output dst;
  const opkiln_packed* packed; /* A convolution takes these or plain `weights`. */
  const opkiln_weights* weights;
  opkiln_input full_bias; /* These two have the output's shape, and are added to it. */
  opkiln_input residual;
  opkiln_input dst_gradient; /* What the gradient of a filter or a bias reads, and writes. */
  opkiln_gradient gradient;
  opkiln_input other; /* Of add and multiply. */
} opkiln_arguments;

typedef void (*opkiln_task)(const void* state, ptrdiff_t task, int worker);

typedef struct opkiln_context {
  size_t struct_size;
  void* workspace; /* In the backend's memory. Runs that overlap in time need one each. */
  size_t workspace_bytes;
  /* Calls work(state, task, worker) once for each task below `count`, and returns when all are
   * done. `worker` is below `workers`, and calls that overlap in time do not share one. */
  void (*parallel_for)(void* pool, ptrdiff_t count, opkiln_task work, const void* state);
  void* pool;
  int workers;
  void* stream; /* A cudaStream_t or a hipStream_t. */
  void* cublas; /* A cublasHandle_t or a cublasLtHandle_t. */
} opkiln_context;
/* NOLINTEND(modernize-*, performance-enum-size, *-avoid-c-arrays) */

#endif
