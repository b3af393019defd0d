foreach(topic scalars special distributions containers transforms random checks wiener state_space vectorised
        truncation hidden_markov composites)
  leap_add_pytest(library_${topic} test_${topic}.py)
  leap_compile_quickly(library_${topic})
endforeach()

add_executable(list_signatures list_signatures.c)
target_link_libraries(list_signatures PRIVATE leap)
leap_add_pytest(library_coverage test_coverage.py)
