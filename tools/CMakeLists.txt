# The measurement is a library of its own because tests/unit/test_math.c enforces what the command reports.
add_library(ulp_measure STATIC ulp/functions.c ulp/inputs.c ulp/measure.c)
target_include_directories(ulp_measure PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)

add_executable(ulp ulp/main.c)
target_link_libraries(ulp PRIVATE ulp_measure serrate m)
set_target_properties(ulp PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tools)
