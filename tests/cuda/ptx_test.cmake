# Does what the driver of Jetson's 8.7 would: assembles PTX that it finds in OBJECT.
file(STRINGS ${OBJECT} version REGEX "^\\.version " LIMIT_COUNT 1)
string(HEX "${version}\n.target sm_80\n" opening)
file(READ ${OBJECT} bytes HEX)
string(FIND "${bytes}" ${opening} start)
if(start LESS 0)
  message(FATAL_ERROR "${OBJECT} has no PTX for compute capability 8.0")
endif()

# Its last line is followed by a zero byte.
string(SUBSTRING "${bytes}" ${start} -1 bytes)
string(FIND "${bytes}" 0a00 length)
math(EXPR start "${start} / 2")
math(EXPR length "${length} / 2")
file(READ ${OBJECT} ptx OFFSET ${start} LIMIT ${length})
file(WRITE embedded.ptx "${ptx}")

execute_process(COMMAND ${NVCC} --cubin -arch=sm_87 embedded.ptx -o embedded.cubin
  COMMAND_ERROR_IS_FATAL ANY)
foreach(kernel Padding Finishing)
  file(STRINGS embedded.cubin found REGEX "runGrid.*${kernel}")
  if(NOT found)
    message(FATAL_ERROR "The PTX has no kernel for ${kernel}")
  endif()
endforeach()
