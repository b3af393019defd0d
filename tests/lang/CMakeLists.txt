foreach(topic diagnostics expressions files tree)
  leap_add_c_test(lang_${topic} test_${topic}.c leap)
  # Each test writes its programs to a file of its own, so that they can run at the same time.
  target_compile_definitions(lang_${topic} PRIVATE
    PROGRAM="${topic}.stan" SUITE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
endforeach()
