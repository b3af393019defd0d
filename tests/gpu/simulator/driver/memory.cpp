/* Allocations, copies and fills. Copies synchronise as "API synchronization behavior", in the
 * driver's manual, says, and no more. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver.h"

using namespace sim;

namespace
{
/* Addresses are never reused, and an allocation ends as near to unmapped ones as alignment allows.
 */
constexpr uint64_t alignment = 256, gap_bytes = 1 << 20;
uint64_t next_address = first_address + gap_bytes;

uint64_t allocate(uint64_t size, bool is_pinned)
{
    Context &context = *current_context();
    require_safe_from_capture();
    require(size > 0, CUDA_ERROR_INVALID_VALUE, "an allocation of 0 bytes");
    require(size <= memory_bytes() - context.used_bytes || (is_pinned && size < 1ULL << 36),
            CUDA_ERROR_OUT_OF_MEMORY, "");
    const uint64_t end = next_address + round_up(size, page_bytes);
    const uint64_t address = end - round_up(size, alignment);
    const Pages pages(address, size);
    const auto offset = off_t(pages.first - first_address);
    require(fallocate(context.memory_file, 0, offset, off_t(pages.size)) == 0,
            CUDA_ERROR_OUT_OF_MEMORY, "");
    void *view =
        mmap(is_pinned ? pointer_to(pages.first) : nullptr, pages.size, PROT_READ | PROT_WRITE,
             MAP_SHARED | MAP_POPULATE | (is_pinned ? MAP_FIXED_NOREPLACE : 0), context.memory_file,
             offset);
    require(view != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY, "");
    next_address = end + gap_bytes;
    poison(static_cast<char *>(view), pages.size);
    context.ask(Command::map, address, size);
    char *bytes = static_cast<char *>(view) + (address - pages.first);
    context.allocations[address] =
        std::make_shared<Allocation>(Allocation{address, size, is_pinned, bytes});
    context.used_bytes += is_pinned ? 0 : size;
    count(is_pinned ? "host_allocations" : "allocations");
    count(is_pinned ? "host_allocation_bytes" : "allocation_bytes", size);
    return address;
}

void discard(Context &context, Allocation &allocation)
{
    const Pages pages(allocation.address, allocation.size);
    munmap(allocation.bytes - (allocation.address - pages.first), pages.size);
    fallocate(context.memory_file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              off_t(pages.first - first_address), off_t(pages.size));
    context.used_bytes -= allocation.is_pinned ? 0 : allocation.size;
    allocation.bytes = nullptr;
}

void release(uint64_t address, bool is_pinned)
{
    Context &context = *current_context();
    if (!address)
        return;
    require_safe_from_capture();
    const auto found = context.allocations.find(address);
    require(found != context.allocations.end() && found->second->is_pinned == is_pinned,
            CUDA_ERROR_INVALID_VALUE, "the address is not that of a live allocation of this kind");
    synchronise(context);
    context.ask(Command::unmap, address, found->second->size);
    discard(context, *found->second);
    context.allocations.erase(found);
    count("frees");
}

bool is_pageable(const void *host)
{
    return uint64_t(host) < first_address || uint64_t(host) >= next_address;
}

/* The host's side of a copy. */
std::function<char *(Context &)> host_side(const Context &context, const void *host, size_t size)
{
    if (is_pageable(&given(static_cast<const char *>(host))))
        return [host](Context &) { return static_cast<char *>(const_cast<void *>(host)); };
    const Range range(context, uint64_t(host), size);
    require(range.allocation->is_pinned, CUDA_ERROR_INVALID_VALUE,
            "device memory is given as host memory");
    return [range](Context &running) { return range.bytes(running); };
}

std::function<char *(Context &)> device_side(const Context &context, uint64_t address, size_t size)
{
    return
        [range = Range(context, address, size)](Context &running) { return range.bytes(running); };
}

void submit_copy(const Shared<Stream> &stream, const std::string &counter,
                 const std::string &bytes_counter, const std::function<char *(Context &)> &to,
                 const std::function<char *(Context &)> &from, size_t size)
{
    Work work;
    work.tally.counts = {{counter, 1}, {bytes_counter, size}};
    work.task = [=](Context &context) {
        memmove(to(context), from(context), size);
        return Outcome::done;
    };
    submit(stream, std::move(work));
}

/* Pageable memory is staged, so the call may return before the copy reaches the device. */
void upload(CUdeviceptr to, const void *from, size_t size, CUstream handle, bool is_async)
{
    const Shared<Stream> stream = stream_of(handle);
    if (size == 0)
        return;
    const auto target = device_side(*stream->context, to, size);
    auto source = host_side(*stream->context, from, size);
    if (is_pageable(from) && !stream->capture) {
        if (!is_async)
            synchronise(end_of(stream));
        const auto staged = std::make_shared<std::string>(static_cast<const char *>(from), size);
        source = [staged](Context &) { return staged->data(); };
    }
    submit_copy(stream, "uploads", "upload_bytes", target, source, size);
    if (!is_async && !is_pageable(from))
        synchronise(end_of(stream));
}

/* An asynchronous download to pageable memory may block, and it may not: it counts as a wait, but
 * its bytes arrive only with the stream. */
void download(void *to, CUdeviceptr from, size_t size, CUstream handle, bool is_async)
{
    const Shared<Stream> stream = stream_of(handle);
    if (size == 0)
        return;
    submit_copy(stream, "downloads", "download_bytes", host_side(*stream->context, to, size),
                device_side(*stream->context, from, size), size);
    if (!is_async)
        synchronise(end_of(stream));
    else if (is_pageable(to) && !stream->capture)
        count("synchronisations");
}

void copy_within(CUdeviceptr to, CUdeviceptr from, size_t size)
{
    const Shared<Stream> stream = stream_of(nullptr);
    if (size == 0)
        return;
    require(to + size <= from || from + size <= to, CUDA_ERROR_INVALID_VALUE, "the ranges overlap");
    submit_copy(stream, "device_copies", "device_copy_bytes",
                device_side(*stream->context, to, size), device_side(*stream->context, from, size),
                size);
}

template <class T> void fill(CUdeviceptr address, T value, size_t n, CUstream handle)
{
    const Shared<Stream> stream = stream_of(handle);
    if (n == 0)
        return;
    require(address % sizeof value == 0, CUDA_ERROR_INVALID_VALUE, "the address is misaligned");
    Work work;
    work.tally.counts = {{"memsets", 1}};
    work.task = [=, range = Range(*stream->context, address, n * sizeof value)](Context &context) {
        std::fill_n(reinterpret_cast<T *>(range.bytes(context)), n, value);
        return Outcome::done;
    };
    submit(stream, std::move(work));
}
} // namespace

Range::Range(const Context &context, uint64_t address, uint64_t size)
{
    const auto after = context.allocations.upper_bound(address);
    require(after != context.allocations.begin(), CUDA_ERROR_INVALID_VALUE,
            "an address is in no allocation");
    allocation = std::prev(after)->second;
    offset = address - allocation->address;
    require(offset < allocation->size, CUDA_ERROR_INVALID_VALUE, "an address is in no allocation");
    require(size <= allocation->size - offset, CUDA_ERROR_INVALID_VALUE,
            "a range runs past the end of its allocation");
}

char *Range::bytes(Context &context) const
{
    if (!allocation->bytes)
        context.fail(CUDA_ERROR_ILLEGAL_ADDRESS, "a graph uses memory that has been freed");
    return allocation->bytes + offset;
}

void sim::free_all(Context &context)
{
    for (const auto &entry : context.allocations)
        discard(context, *entry.second);
    context.allocations.clear();
}

CUresult cuMemGetInfo(size_t *free, size_t *total)
{
    return call([&] {
        given(free) = memory_bytes() - current_context()->used_bytes;
        given(total) = memory_bytes();
    });
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    return call([&] { given(dptr) = allocate(bytesize, false); }, CUDA_ERROR_OUT_OF_MEMORY);
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags)
{
    return call(
        [&] {
            require(Flags < 8, CUDA_ERROR_INVALID_VALUE, "unknown flags");
            given(pp) = pointer_to(allocate(bytesize, true));
        },
        CUDA_ERROR_OUT_OF_MEMORY);
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    return call([&] { release(dptr, false); });
}

CUresult cuMemFreeHost(void *p)
{
    return call([&] { release(uint64_t(p), true); });
}

CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount)
{
    return call([&] { upload(dstDevice, srcHost, ByteCount, nullptr, false); });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                           CUstream hStream)
{
    return call([&] { upload(dstDevice, srcHost, ByteCount, hStream, true); });
}

CUresult cuMemcpyDtoH(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount)
{
    return call([&] { download(dstHost, srcDevice, ByteCount, nullptr, false); });
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream)
{
    return call([&] { download(dstHost, srcDevice, ByteCount, hStream, true); });
}

CUresult cuMemcpyDtoD(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount)
{
    return call([&] { copy_within(dstDevice, srcDevice, ByteCount); });
}

CUresult cuMemsetD8(CUdeviceptr dstDevice, unsigned char uc, size_t N)
{
    return call([&] { fill(dstDevice, uc, N, nullptr); });
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream)
{
    return call([&] { fill(dstDevice, uc, N, hStream); });
}

CUresult cuMemsetD32Async(CUdeviceptr dstDevice, unsigned ui, size_t N, CUstream hStream)
{
    return call([&] { fill(dstDevice, ui, N, hStream); });
}
