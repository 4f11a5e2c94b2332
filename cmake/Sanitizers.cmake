# CMakePresets.json sets these.
set(Q8C_SANITIZERS "" CACHE STRING "A list for -fsanitize=, such as address,undefined")
option(Q8C_FUZZER "Build the libFuzzer program, with clang" OFF)

if(Q8C_SANITIZERS)
  add_compile_options(-O1 -g1 -fno-omit-frame-pointer -fsanitize=${Q8C_SANITIZERS}
    -fno-sanitize-recover=all)
  # A C program must bring the sanitizers' C++ half for the runtime library.
  add_link_options(-fsanitize=${Q8C_SANITIZERS} $<$<LINK_LANG_AND_ID:C,Clang>:--driver-mode=g++>)
endif()
if(Q8C_FUZZER)
  # A target with the property Q8C_UNGUIDED would only be slowed by the fuzzer's counters.
  add_compile_options($<$<NOT:$<BOOL:$<TARGET_PROPERTY:Q8C_UNGUIDED>>>:-fsanitize=fuzzer-no-link>)
endif()
