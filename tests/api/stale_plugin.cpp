#include <cstdlib>

extern "C" const char* q8cPluginStamp() { return "q8c 0.0.1"; }

extern "C" void q8cPlugin(void* /*extensions*/) { std::abort(); }
