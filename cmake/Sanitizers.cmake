# CMakePresets.json sets these.
set(Q8C_SANITIZERS "" CACHE STRING "A list for -fsanitize=, such as address,undefined")
option(Q8C_FUZZER "Build the libFuzzer program, with clang" OFF)

if(Q8C_SANITIZERS)
  add_compile_options(-O1 -g1 -fno-omit-frame-pointer -fsanitize=${Q8C_SANITIZERS}
    -fno-sanitize-recover=all)
  # A C program must bring the sanitizers' C++ half for the runtime library.
  add_link_options(-fsanitize=${Q8C_SANITIZERS} $<$<LINK_LANG_AND_ID:C,Clang>:--driver-mode=g++>)
endif()
if(Q8C_SANITIZERS AND CMAKE_CXX_COMPILER_ID MATCHES Clang)
  # For a file of SIMD loops, which takes minutes to compile if it is fully checked.
  set(Q8C_FEWER_CHECKS -O1 -fno-sanitize=alignment,null,object-size,pointer-overflow)
  if(Q8C_SANITIZERS MATCHES address)
    list(APPEND Q8C_FEWER_CHECKS -fsanitize-trap=undefined -fsanitize-address-outline-instrumentation
      -fno-sanitize-address-use-after-scope)
  endif()
endif()
if(Q8C_FUZZER)
  # A target with the property Q8C_UNGUIDED would only be slowed by the fuzzer's counters.
  add_compile_options($<$<NOT:$<BOOL:$<TARGET_PROPERTY:Q8C_UNGUIDED>>>:-fsanitize=fuzzer-no-link>)
endif()
