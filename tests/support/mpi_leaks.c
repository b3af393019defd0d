/* Linked into a sanitised build, so that leaks.supp knows Open MPI's leaks by the function that
 * called malloc. Seeing further up its stacks would take the slow unwinder at every allocation,
 * which doubles the time of a short run. */
#include <dlfcn.h>
#include <link.h>
#include <mpi.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): from <sanitizer/lsan_interface.h> */
void __lsan_disable(void);
void __lsan_enable(void);
/* NOLINTEND(bugprone-reserved-identifier) */

/* Here it also leaks through the C library, and from components that it tries and unloads. */
int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    __lsan_disable();
    const int result = PMPI_Init_thread(argc, argv, required, provided);
    __lsan_enable();
    return result;
}

/* The components stay loaded, or they would have no names when the check runs. */
int MPI_Finalize(void)
{
    for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next) {
        void *handle = strstr(object->l_name, "mca_")
                           ? dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)
                           : NULL;
        if (handle)
            dlclose(handle);
    }
    __lsan_disable();
    const int result = PMPI_Finalize();
    __lsan_enable();
    return result;
}
