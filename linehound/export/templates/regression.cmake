# Written by `linehound export`. In the top CMakeLists.txt:
#   enable_testing()
#   include(tests/regression/regression.cmake)
option(REGRESSION_SANITIZE "Run the regression cases on a sanitized build of their own" OFF)

set(regression_options --in "${CMAKE_BINARY_DIR}")
if(REGRESSION_SANITIZE)
  set(regression_options)
endif()
file(GLOB regression_cases CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/cases/*/case.sh")
foreach(regression_case IN LISTS regression_cases)
  get_filename_component(regression_case "${regression_case}" DIRECTORY)
  get_filename_component(regression_case "${regression_case}" NAME)
  add_test(NAME "${regression_case}"
    COMMAND sh "${CMAKE_CURRENT_LIST_DIR}/run.sh" ${regression_options} "${regression_case}")
  set_tests_properties("${regression_case}" PROPERTIES SKIP_RETURN_CODE 77 LABELS regression)
endforeach()
