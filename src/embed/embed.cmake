# Writes OUTPUT, the C file behind embedded.h, from the lists LIBRARY, KERNELS and SOURCES.

# Each file is named by its path from the folder.
function(embed_files array folder files)
  set(rows "")
  foreach(path ${files})
    file(RELATIVE_PATH name ${folder} ${path})
    string(MAKE_C_IDENTIFIER "${array}_${name}" symbol)
    file(READ ${path} bytes HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    string(APPEND text "static const unsigned char ${symbol}[] = {${bytes}0};\n")
    string(APPEND rows "    {\"${name}\", (const char *)${symbol}},\n")
  endforeach()
  string(APPEND text "const leap_embedded_file ${array}[] = {\n${rows}    {0, 0},\n};\n")
  set(text "${text}" PARENT_SCOPE)
endfunction()

set(text "#include \"embed/embedded.h\"\n")
embed_files(leap_library_files ${ROOT}/src/library "${LIBRARY}")
embed_files(leap_kernel_files ${ROOT} "${KERNELS}")

set(hashes "")
foreach(path ${LIBRARY} ${KERNELS} ${SOURCES})
  file(SHA256 ${path} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 identity "${hashes}")
file(WRITE ${OUTPUT} "${text}const char leap_build_identity[] = \"${identity}\";\n")
