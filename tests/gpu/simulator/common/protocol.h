/* How the driver talks to the device, which is a process of its own: so neither can touch the
 * other's memory. Each request on the socket gets one reply. After a fault, the device exits. */
#ifndef LEAP_SIMULATOR_PROTOCOL_H
#define LEAP_SIMULATOR_PROTOCOL_H

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <sys/socket.h>

#include "../device/machine.h"

namespace sim
{
/* The device's descriptors. Memory at address A is at A - first_address in the memory file. */
constexpr int socket_descriptor = 3, memory_descriptor = 4;
/* Linux and the sanitizers map nothing near here. */
constexpr uint64_t first_address = 0x200000000000;
constexpr uint64_t page_bytes = 4096;
constexpr unsigned max_block_threads = 1024;
constexpr unsigned max_shared_bytes = 227 * 1024;

constexpr uint64_t round_up(uint64_t n, uint64_t multiple)
{
    return (n + multiple - 1) / multiple * multiple;
}

/* The whole pages that hold some bytes. */
struct Pages {
    Pages(uint64_t address, uint64_t n_bytes)
        : first(address / page_bytes * page_bytes),
          size(round_up(address + n_bytes, page_bytes) - first)
    {
    }
    uint64_t first, size;
};

template <class T = char> T *pointer_to(uint64_t address)
{
    return reinterpret_cast<T *>(address); /* NOLINT(performance-no-int-to-ptr) */
}

/* NaN as a double, far out of range as an index, and unmapped as a pointer. */
constexpr uint64_t poison_word = 0x7ff7a5a5a5a5a5a5;

inline char poison_at(const char *byte)
{
    return char(poison_word >> (uintptr_t(byte) % 8 * 8));
}

inline void poison(char *bytes, size_t n)
{
    char *const end = bytes + n;
    for (; bytes < end && uintptr_t(bytes) % 8; bytes++)
        *bytes = poison_at(bytes);
    for (; end - bytes >= 8; bytes += 8)
        memcpy(bytes, &poison_word, 8);
    for (; bytes < end; bytes++)
        *bytes = poison_at(bytes);
}

enum class Command : uint64_t {
    map,   /* `size` bytes at `address` */
    unmap, /* the same */
    load,  /* the payload, a shared object */
    find,  /* the kernel that the payload names, in the module at `address` */
    run,   /* the payload's launches */
};

struct Request {
    Command command;
    uint64_t address, size, payload_bytes;
};

struct Reply {
    int code;              /* a CUresult */
    uint64_t address;      /* of the module or kernel */
    unsigned shared_bytes; /* of the kernel's whole module */
    sim_kernel kernel;
    char message[512];
};

/* Each argument follows, padded to a multiple of alignof(Launch). */
struct alignas(16) Launch {
    uint64_t kernel;
    sim_index grid, block;
    unsigned dynamic_shared_bytes;
};

/* A simulated cubin is this, followed by a shared object. */
struct Cubin {
    char magic[16];
    int architecture;
    int toolkit_major;
    uint64_t size, checksum;
};
constexpr char cubin_magic[16] = "simulated cubin";

/* These two return false if the other process is gone. */
inline bool send_all(int socket, const void *bytes, size_t n)
{
    for (size_t done = 0; done < n;) {
        const ssize_t sent =
            send(socket, static_cast<const char *>(bytes) + done, n - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        done += sent > 0 ? sent : 0;
    }
    return true;
}

inline bool receive_all(int socket, void *bytes, size_t n)
{
    for (size_t done = 0; done < n;) {
        const ssize_t got = recv(socket, static_cast<char *>(bytes) + done, n - done, 0);
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        done += got > 0 ? got : 0;
    }
    return true;
}
} // namespace sim

#endif
