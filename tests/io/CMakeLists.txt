add_executable(read_data read_data.c)
target_link_libraries(read_data PRIVATE leap_io)
leap_add_pytest(io_data test_data.py)
leap_add_pytest(io_tables test_tables.py)
leap_add_pytest(io_table_meaning test_table_meaning.py)
leap_add_pytest(io_stored_values test_stored_values.py)
leap_add_pytest(io_convert test_convert.py)
leap_add_pytest(io_inputs_are_kept test_inputs_are_kept.py)
# The script `fuzz` builds this. Here it only tells the linter how.
add_library(fuzz_readers OBJECT EXCLUDE_FROM_ALL fuzz_readers.c)

add_executable(write_trace write_trace.c)
target_link_libraries(write_trace PRIVATE leap_io)
leap_add_pytest(io_trace test_trace.py)
