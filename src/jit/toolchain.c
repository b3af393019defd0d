#include "jit/toolchain.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOG_NAME "compiler.log"

/* No -ffast-math: programs rely on NaN and infinities. Only loops that ask for it are vectorised:
 * GCC 12.2 gets a sum wrong if it must keep its order and reads each short row backwards. */
#define COMMON_OPTIONS                                                               \
    "-std=gnu11 -fno-math-errno -ffp-contract=fast -fwrapv -pipe -shared -fPIC -I. " \
    "-fno-tree-vectorize -ftree-slp-vectorize -fopenmp-simd "
#ifdef LEAP_SANITIZE
#define OPTIONS COMMON_OPTIONS "-O1 -fsanitize=address,undefined -fno-sanitize-recover=all"
#else
#define OPTIONS COMMON_OPTIONS "-O2"
#endif

enum { MAX_WORDS = 32 };

const char *leap_toolchain_identity(void)
{
    return OPTIONS;
}

/* This process's environment, except that temporary files go to the compiler's own folder: TMPDIR
 * may be missing on this node, or begin like an option. The caller frees the list. */
static char **make_environment(void)
{
    size_t n_given = 0, n_kept = 0;
    while (environ[n_given])
        n_given++;
    char **list = calloc(n_given + 2, sizeof *list);
    if (!list)
        return NULL;
    list[n_kept++] = "TMPDIR=.";
    for (size_t i = 0; i < n_given; i++) {
        if (strncmp(environ[i], "TMPDIR=", strlen("TMPDIR=")) != 0)
            list[n_kept++] = environ[i];
    }
    return list;
}

/* A scheduler's SIGUSR1 reaches every process of the job, and would kill the compiler. */
static int spawn_without_signal(const posix_spawn_file_actions_t *actions, char *const *words,
                                pid_t *child)
{
    posix_spawnattr_t attributes;
    int error = posix_spawnattr_init(&attributes);
    if (error)
        return error;
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    char **environment = make_environment();
    error = environment ? posix_spawnp(child, words[0], actions, &attributes, words, environment)
                        : ENOMEM;
    free(environment);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static int spawn(const char *folder, char *const *words, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error)
        return error;
    error = posix_spawn_file_actions_addchdir_np(&actions, folder);
    if (!error)
        error = posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, LOG_NAME,
                                                 O_WRONLY | O_CREAT, 0600);
    if (!error)
        error = posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    if (!error)
        error = spawn_without_signal(&actions, words, child);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static leap_status report_log(const char *folder, const char *compiler, leap_error *err)
{
    char path[PATH_MAX], log[LEAP_ERROR_BYTES / 2] = "";
    snprintf(path, sizeof path, "%s/" LOG_NAME, folder);
    FILE *stream = fopen(path, "re");
    if (stream) {
        size_t length = fread(log, 1, sizeof log - 1, stream);
        log[length > 0 && log[length - 1] == '\n' ? length - 1 : length] = '\0';
        fclose(stream);
    }
    return LEAP_FAIL(err, LEAP_FAILED, "%s failed on the generated code:\n%s", compiler, log);
}

/* The compiler starts in another folder, where a relative path would not lead to it. */
static void name_compiler(char *name, size_t n_bytes)
{
    const char *given = getenv("LEAPSHARD_CC");
    char here[PATH_MAX];
    if (given && *given != '/' && strchr(given, '/') && getcwd(here, sizeof here))
        snprintf(name, n_bytes, "%s/%s", here, given);
    else
        snprintf(name, n_bytes, "%s", given && *given ? given : "cc");
}

leap_status leap_toolchain_compile(const char *folder, const leap_isa *target, leap_error *err)
{
    char compiler[2 * PATH_MAX];
    name_compiler(compiler, sizeof compiler);
    char options[sizeof OPTIONS + 128], *words[MAX_WORDS] = {compiler}, *end = NULL;
    snprintf(options, sizeof options,
             "%s " OPTIONS " " LEAP_TOOLCHAIN_SOURCE " -o " LEAP_TOOLCHAIN_OUTPUT " -lm",
             target->flag);
    int n_words = 1;
    for (char *word = strtok_r(options, " ", &end); word; word = strtok_r(NULL, " ", &end))
        words[n_words++] = word;

    pid_t child = 0;
    int error = spawn(folder, words, &child), status = 0;
    if (error)
        return LEAP_FAIL(
            err, LEAP_FAILED,
            "cannot run the C compiler %s: %s. Install one, or name it in LEAPSHARD_CC", words[0],
            strerror(error));
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            return LEAP_FAIL(err, LEAP_FAILED, "lost the C compiler: %s", strerror(errno));
    return WIFEXITED(status) && WEXITSTATUS(status) == 0 ? LEAP_OK
                                                         : report_log(folder, words[0], err);
}
