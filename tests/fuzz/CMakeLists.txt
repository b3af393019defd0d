# The script `run` builds the fuzzer. This only tells the linter how to compile it.
add_library(fuzz_front_end OBJECT EXCLUDE_FROM_ALL front_end.c)
