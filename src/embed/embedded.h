/* Files that the build embeds in the binary. Each list ends with a NULL name. */
#ifndef LEAP_EMBED_EMBEDDED_H
#define LEAP_EMBED_EMBEDDED_H

typedef struct {
    const char *name;
    const char *text;
} leap_embedded_file;

/* The files of src/library by name, and those of kernels/ by the path that includes them. */
extern const leap_embedded_file leap_library_files[];
extern const leap_embedded_file leap_kernel_files[];

/* A hash of those files and of the compiler's source. */
extern const char leap_build_identity[];

#endif
