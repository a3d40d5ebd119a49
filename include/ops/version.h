/* The release that these headers are from, for C and C++. OPKILN_VERSION of 1.2.3 is 10203. */
#ifndef OPKILN_VERSION

/* NOLINTBEGIN(modernize-macro-to-enum): they are for #if. */
#define OPKILN_VERSION_MAJOR 1
#define OPKILN_VERSION_MINOR 1
#define OPKILN_VERSION_PATCH 0
#define OPKILN_VERSION \
  ((OPKILN_VERSION_MAJOR * 10000) + (OPKILN_VERSION_MINOR * 100) + OPKILN_VERSION_PATCH)
/* NOLINTEND(modernize-macro-to-enum) */

#endif
