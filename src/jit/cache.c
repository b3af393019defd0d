#include "jit/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/console.h"
#include "embed/embedded.h"
#include "jit/cache_folder.h"

enum { NAME_BYTES = 128 };
/* A builder that is suspended, or whose node is lost, may keep its lock for ever. */
enum { POLL_MS = 20, LONGEST_WAIT_MS = 120000 };

/* One request, in one folder. */
typedef struct {
    const leap_cache_recipe *recipe;
    XXH128_hash_t hash;
    leap_cache_folder folder;
    leap_cache_entry *entry;
} search;

static leap_status cannot(const char *verb, const char *path, leap_error *err)
{
    return LEAP_FAIL(err, LEAP_FAILED, "cannot %s %s: %s; " LEAP_CACHE_ADVICE, verb, path,
                     strerror(errno));
}

/* Closes the stream, whose writer ended with st. */
static leap_status finish_file(FILE *stream, const char *path, leap_status st, leap_error *err)
{
    bool has_failed = ferror(stream);
    has_failed |= fclose(stream) != 0;
    return st == LEAP_OK && has_failed ? cannot("write", path, err) : st;
}

leap_status leap_cache_write(const char *folder, const char *file, const void *bytes,
                             size_t n_bytes, leap_error *err)
{
    char path[PATH_MAX + NAME_BYTES];
    for (const char *slash = strchr(file, '/'); slash; slash = strchr(slash + 1, '/')) {
        snprintf(path, sizeof path, "%s/%.*s", folder, (int)(slash - file), file);
        if (mkdir(path, 0700) != 0 && errno != EEXIST)
            return cannot("create", path, err);
    }
    snprintf(path, sizeof path, "%s/%s", folder, file);
    FILE *stream = fopen(path, "we");
    if (!stream)
        return cannot("write", path, err);
    fwrite(bytes, 1, n_bytes, stream);
    return finish_file(stream, path, LEAP_OK, err);
}

void leap_cache_advise(const char *option, const char *value, leap_error *err)
{
    leap_error_set(err,
                   "%s%sIf this node has no compiler, fill the cache from one that has, with "
                   "this run's program, data and any --keep or --drop: "
                   "leapshard compile MODEL --data FILE... %s %s",
                   err->message, strchr(err->message, '\n') ? "\n" : ". ", option, value);
}

/* Returns the file's bytes and a NUL, which the caller frees, or NULL with the cause in errno. */
static char *read_file(const char *path, size_t *n_bytes)
{
    FILE *stream = fopen(path, "re");
    if (!stream)
        return NULL;
    struct stat about;
    char *bytes = fstat(fileno(stream), &about) == 0 ? calloc((size_t)about.st_size + 1, 1) : NULL;
    if (bytes)
        *n_bytes = fread(bytes, 1, (size_t)about.st_size, stream);
    fclose(stream);
    return bytes;
}

/* An entry ends with this checksum, because neither dlopen nor CUDA notices a file that was cut
 * short. */
static XXH64_hash_t checksum_of(const search *s, const char *bytes, size_t n_bytes)
{
    return XXH3_64bits_withSeed(bytes, n_bytes, s->hash.low64);
}

/* Sets entry->bytes if there is an entry. Fails if what has its name cannot be used. */
static leap_status read_entry(const search *s, leap_error *why)
{
    char *path = s->entry->path;
    snprintf(path, PATH_MAX, "%s/%016" PRIx64 "%016" PRIx64 "%s", s->folder.path, s->hash.high64,
             s->hash.low64, strrchr(s->recipe->file, '.'));
    /* NFS remembers that a name was missing, until its folder is opened again. */
    const int folder = open(s->folder.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        close(folder);
    struct stat about;
    if (lstat(path, &about) != 0)
        return LEAP_OK;
    if (!S_ISREG(about.st_mode))
        return LEAP_FAIL(why, LEAP_BAD_INPUT, "%s is not an ordinary file", path);
    if (leap_cache_check_trust(path, &about, why) != LEAP_OK)
        return LEAP_BAD_INPUT;
    size_t n_bytes = 0;
    char *bytes = read_file(path, &n_bytes);
    if (!bytes)
        return LEAP_FAIL(why, LEAP_FAILED, "cannot read %s: %s", path, strerror(errno));
    if (n_bytes > sizeof(XXH64_hash_t)) {
        n_bytes -= sizeof(XXH64_hash_t);
        const XXH64_hash_t checksum = checksum_of(s, bytes, n_bytes);
        if (memcmp(bytes + n_bytes, &checksum, sizeof checksum) == 0) {
            s->entry->bytes = bytes;
            s->entry->n_bytes = n_bytes;
            return LEAP_OK;
        }
    }
    free(bytes);
    return LEAP_FAIL(why, LEAP_FAILED, "%s is damaged", path);
}

static bool has_entry(const search *s)
{
    leap_error ignored;
    return read_entry(s, &ignored) == LEAP_OK && s->entry->bytes;
}

/* Also takes the file to the disk, or a crash of the node could leave half of it. */
static leap_status append_checksum(const search *s, const char *path, leap_error *err)
{
    size_t n_bytes = 0;
    char *bytes = read_file(path, &n_bytes);
    if (!bytes)
        return cannot("read", path, err);
    const XXH64_hash_t checksum = checksum_of(s, bytes, n_bytes);
    free(bytes);
    FILE *stream = fopen(path, "ae");
    if (!stream)
        return cannot("write", path, err);
    fwrite(&checksum, sizeof checksum, 1, stream);
    /* Whatever the umask: the folder decides who may read. */
    const bool is_safe =
        fflush(stream) == 0 && fchmod(fileno(stream), 0644) == 0 && fsync(fileno(stream)) == 0;
    return finish_file(stream, path, is_safe ? LEAP_OK : cannot("write", path, err), err);
}

/* A link never replaces the entry of a quicker builder. Over NFS, that would take the file from
 * under the nodes that have loaded it. Only some file systems have no links. */
static leap_status publish(const char *built, const char *path, leap_error *err)
{
    if (link(built, path) == 0 || errno == EEXIST || rename(built, path) == 0)
        return LEAP_OK;
    return cannot("write", path, err);
}

static int remove_file(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

static leap_status build(const search *s, leap_error *err)
{
    char work[PATH_MAX - NAME_BYTES], built[PATH_MAX];
    snprintf(work, sizeof work, "%s/work-XXXXXX", s->folder.path);
    if (!mkdtemp(work))
        return cannot("write to", s->folder.path, err);
    snprintf(built, sizeof built, "%s/%s", work, s->recipe->file);
    leap_status st = s->recipe->make(s->recipe->context, work, err);
    if (st == LEAP_OK)
        st = append_checksum(s, built, err);
    if (st == LEAP_OK)
        st = publish(built, s->entry->path, err);
    nftw(work, remove_file, 4, FTW_DEPTH | FTW_PHYS);
    if (st == LEAP_OK && read_entry(s, err) != LEAP_OK)
        return LEAP_FAIL(err, LEAP_FAILED, "%s; " LEAP_CACHE_ADVICE, err->message);
    return st == LEAP_OK && !s->entry->bytes ? cannot("find", s->entry->path, err) : st;
}

/* The lock only saves work. Where a file system has none, or keeps each node's to that node, or the
 * holder takes too long, this process builds the entry too. */
static void wait_for_lock(int lock)
{
    for (int waited_ms = 0; waited_ms < LONGEST_WAIT_MS; waited_ms += POLL_MS) {
        if (flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            return;
        nanosleep(&(struct timespec){.tv_nsec = POLL_MS * 1000000L}, NULL);
    }
}

/* The entry was just found missing, in a folder that can be written. */
static leap_status build_under_lock(const search *s, leap_error *err)
{
    char lock_path[PATH_MAX + NAME_BYTES];
    snprintf(lock_path, sizeof lock_path, "%s.lock", s->entry->path);
    /* For writing, which a lock over NFS needs. */
    const int lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (lock >= 0)
        wait_for_lock(lock);
    s->entry->was_cached = false;
    leap_error why;
    if (read_entry(s, &why) != LEAP_OK) {
        fprintf(leap_messages(),
                "warning: a compiled program is not trusted, and is built again: %s\n",
                why.message);
        remove(s->entry->path);
    }
    const leap_status st = s->entry->bytes ? LEAP_OK : build(s, err);
    if (lock >= 0) {
        unlink(lock_path);
        close(lock);
    }
    return st;
}

static search begin(const leap_cache_recipe *recipe, leap_cache_entry *entry)
{
    *entry = (leap_cache_entry){.was_cached = true};
    const XXH64_hash_t seed = XXH3_64bits(leap_build_identity, strlen(leap_build_identity));
    return (search){.recipe = recipe,
                    .hash = XXH3_128bits_withSeed(recipe->key, recipe->key_bytes, seed),
                    .entry = entry};
}

/* why says what is wrong with the cache itself. */
static leap_status find_in_spare(search *s, const leap_error *why, leap_error *err)
{
    static atomic_flag has_warned = ATOMIC_FLAG_INIT; /* a run asks for several entries */
    if (leap_cache_folder_open_spare(&s->folder, err) != LEAP_OK)
        return LEAP_FAIL(err, LEAP_BAD_INPUT,
                         "the cache cannot be used: %s. Nor can TMPDIR: %s; " LEAP_CACHE_ADVICE,
                         why->message, err->message);
    if (leap_console_is_first() && !atomic_flag_test_and_set(&has_warned))
        fprintf(leap_messages(),
                "warning: the cache is not used: %s. Compiled programs go to %s on this node; "
                "to keep them, " LEAP_CACHE_ADVICE "\n",
                why->message, s->folder.path);
    return has_entry(s) ? LEAP_OK : build_under_lock(s, err);
}

leap_status leap_cache_find(const leap_cache_recipe *recipe, leap_cache_entry *entry,
                            leap_error *err)
{
    search s = begin(recipe, entry);
    leap_error why;
    if (leap_cache_folder_open(&s.folder, &why) != LEAP_OK)
        return find_in_spare(&s, &why, err);
    const bool is_sound = read_entry(&s, &why) == LEAP_OK;
    if (entry->bytes)
        return LEAP_OK;
    if (leap_cache_folder_check_writable(&s.folder, is_sound ? &why : err) != LEAP_OK)
        return find_in_spare(&s, &why, err);
    return build_under_lock(&s, err);
}

bool leap_cache_look(const leap_cache_recipe *recipe, leap_cache_entry *entry)
{
    search s = begin(recipe, entry);
    leap_error ignored;
    return leap_cache_folder_open(&s.folder, &ignored) == LEAP_OK && has_entry(&s);
}

leap_status leap_cache_check_fillable(char *path, leap_error *err)
{
    leap_cache_folder folder;
    if (leap_cache_folder_open(&folder, err) != LEAP_OK ||
        leap_cache_folder_check_writable(&folder, err) != LEAP_OK)
        return LEAP_FAIL(err, LEAP_BAD_INPUT, "the cache cannot be used: %s; " LEAP_CACHE_ADVICE,
                         err->message);
    snprintf(path, PATH_MAX, "%s", folder.path);
    return LEAP_OK;
}
