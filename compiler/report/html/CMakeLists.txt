# Puts the style and the scripts into the page, and that into a source file.
set(scripts format.js methods.js modules.js lanes.js graph.js details.js page.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html page.css ${scripts})

file(READ page.css style)
set(script "")
foreach(name ${scripts})
  file(READ ${name} part)
  string(APPEND script "${part}")
endforeach()
file(READ page.html page)
set(data ")page\";\nconst std::string_view q8c::kPageEnd = R\"page(")
string(CONFIGURE "${page}" page @ONLY)
file(CONFIGURE OUTPUT page.cpp @ONLY CONTENT
  "#include \"compiler/report/html/page.h\"\nconst std::string_view q8c::kPageStart = R\"page(@page@)page\";\n")

target_sources(q8c_driver PRIVATE
  html_report.cpp
  layer_measures.cpp
  layer_methods.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/page.cpp)
