#include "exchange.h"

#include <atomic>
#include <climits>
#include <cstring>
#include <fcntl.h>
#include <linux/futex.h>
#include <nccl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../common/process.h"

namespace sim
{
/* No rank gets two rounds ahead of another, so each alternates between two slots. */
struct Exchange::Board {
    std::atomic<uint32_t> n_posts;
    std::atomic<uint64_t> n_rounds[max_ranks];
    Subject subjects[max_ranks][2];
    alignas(64) char slots[max_ranks][2][round_bytes];
};

namespace
{
/* A rank holds a lock on its byte of the file, which ends when its process does. */
struct flock presence(int rank)
{
    return {F_WRLCK, SEEK_SET, rank, 1, 0};
}
} // namespace

std::string Exchange::create()
{
    const int file = memfd_create("simulated-nccl", MFD_CLOEXEC);
    require(ftruncate(file, sizeof(Board)) == 0, ncclSystemError, "cannot make shared memory");
    return "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(file);
}

Exchange::Exchange(const char *path, int own_rank, int size)
    : rank(own_rank), n_ranks(size), file(open(path, O_RDWR | O_CLOEXEC))
{
    require(file >= 0, ncclSystemError, "the unique id is invalid, or its process has ended");
    struct flock lock = presence(rank);
    require(fcntl(file, F_OFD_SETLK, &lock) == 0, ncclInvalidUsage,
            "two processes have the same rank");
    void *memory = mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    require(memory != MAP_FAILED, ncclSystemError, "cannot map shared memory");
    board = static_cast<Board *>(memory);
    require(n_rounds() == 0, ncclInvalidUsage, "the unique id has been used before");
}

Exchange::~Exchange()
{
    munmap(board, sizeof(Board));
    close(file);
}

uint64_t Exchange::n_rounds() const
{
    return board->n_rounds[rank];
}

void Exchange::post(const Subject &subject, const void *bytes, size_t n)
{
    const uint64_t round = n_rounds() + 1;
    board->subjects[rank][round % 2] = subject;
    memcpy(board->slots[rank][round % 2], bytes, n);
    board->n_rounds[rank] = round;
    board->n_posts++;
    if (is_complete())
        syscall(SYS_futex, &board->n_posts, FUTEX_WAKE, INT_MAX);
}

bool Exchange::is_complete()
{
    posts_seen = board->n_posts;
    for (int r = 0; r < n_ranks; r++)
        if (board->n_rounds[r] < n_rounds())
            return false;
    return true;
}

const Exchange::Subject &Exchange::subject(int of_rank) const
{
    return board->subjects[of_rank][n_rounds() % 2];
}

const char *Exchange::bytes(int of_rank) const
{
    return board->slots[of_rank][n_rounds() % 2];
}

int Exchange::lost_rank() const
{
    for (int r = 0; r < n_ranks; r++) {
        struct flock lock = presence(r);
        const auto is_behind = [&] {
            return board->n_rounds[r] > 0 && board->n_rounds[r] < n_rounds();
        };
        if (is_behind() && fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK &&
            is_behind())
            return r;
    }
    return -1;
}

bool Exchange::is_awaited() const
{
    for (int r = 0; r < n_ranks; r++)
        if (board->n_rounds[r] > n_rounds())
            return true;
    return false;
}

void Exchange::leave()
{
    struct flock lock = presence(rank);
    lock.l_type = F_UNLCK;
    fcntl(file, F_OFD_SETLK, &lock);
}

void Exchange::pause() const
{
    const timespec brief = {0, 5000000};
    syscall(SYS_futex, &board->n_posts, FUTEX_WAIT, posts_seen, &brief);
}
} // namespace sim
