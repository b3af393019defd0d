add_executable(project_scaling project_scaling.c)
target_link_libraries(project_scaling PRIVATE leap)

# compare.py builds its own copy, for the CPU at hand. This one is for the warnings and the linter.
add_library(bench_probes OBJECT probes.c)
