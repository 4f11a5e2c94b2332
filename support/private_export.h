#pragma once

/// For what is no API, but which another of q8c's own libraries calls. cmake/exports.map gives
/// these symbols the version Q8C_PRIVATE.
#define Q8C_PRIVATE_EXPORT __attribute__((visibility("default")))
/// For a private member of such a class.
#if defined(_WIN32)
#define Q8C_UNEXPORTED
#else
#define Q8C_UNEXPORTED __attribute__((visibility("hidden")))
#endif
