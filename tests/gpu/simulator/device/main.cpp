/* The device process: it holds memory and modules, and runs the driver's launches. Its argument is
 * the seed. */
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <dlfcn.h>
#include <link.h>
#include <map>
#include <numeric>
#include <poll.h>
#include <string>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>
#include <vector>

#include "device.h"

constexpr size_t margin_bytes = 256;
extern "C" {
alignas(1024) char sim_dynamic_shared[sim::max_shared_bytes + margin_bytes];
}

namespace sim
{
namespace
{
struct Module {
    void *library;
    void *anchor; /* an address in its shared memory */
    char *shared;
    size_t shared_bytes;
};

struct Kernel {
    std::string name;
    const sim_kernel *code;
    size_t module;
};

std::vector<Module> modules;
std::vector<Kernel> kernels;
std::map<uint64_t, uint64_t> allocations; /* sizes, by address */
const Kernel *running;

void on_signal(int number, siginfo_t *info, void *)
{
    if (number == SIGILL)
        fault(CUDA_ERROR_LAUNCH_FAILED, "code whose behaviour is undefined");
    if (number == SIGFPE)
        fault(CUDA_ERROR_LAUNCH_FAILED, "an integer division by zero, whose result is undefined");
    const auto address = uint64_t(info->si_addr);
    auto after = allocations.upper_bound(address);
    if (after != allocations.begin() && address - (--after)->first < after->second + (1 << 19))
        fault(CUDA_ERROR_ILLEGAL_ADDRESS, "an access out of bounds, at byte %lu of %lu",
              address - after->first, after->second);
    fault(CUDA_ERROR_ILLEGAL_ADDRESS, "an access to %p, which is not device memory", info->si_addr);
}

/* Signals for the job are the host's business. The device ends when the host does. */
void set_up_signals()
{
    static char handler_stack[1 << 16];
    const stack_t stack = {handler_stack, 0, sizeof handler_stack};
    sigaltstack(&stack, nullptr);
    struct sigaction action = {};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigset_t blocked;
    sigfillset(&blocked);
    for (int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) {
        sigaction(number, &action, nullptr);
        sigdelset(&blocked, number);
    }
    sigprocmask(SIG_SETMASK, &blocked, nullptr);
    std::thread([] {
        pollfd hang_up = {socket_descriptor, POLLRDHUP, 0};
        while (poll(&hang_up, 1, -1) < 1) {
        }
        _exit(0);
    }).detach();
}

void map(uint64_t address, uint64_t size)
{
    const Pages pages(address, size);
    if (mmap(pointer_to(pages.first), pages.size, PROT_READ | PROT_WRITE,
             MAP_SHARED | MAP_FIXED_NOREPLACE, memory_descriptor,
             off_t(pages.first - first_address)) == MAP_FAILED)
        fault(CUDA_ERROR_OUT_OF_MEMORY, "cannot map device memory: %s", strerror(errno));
    allocations[address] = size;
}

void unmap(uint64_t address, uint64_t size)
{
    const Pages pages(address, size);
    munmap(pointer_to(pages.first), pages.size);
    allocations.erase(address);
}

int find_shared(dl_phdr_info *object, size_t, void *data)
{
    auto &module = *static_cast<Module *>(data);
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const auto &segment = object->dlpi_phdr[i];
        if (segment.p_type == PT_TLS &&
            uintptr_t(module.anchor) - uintptr_t(object->dlpi_tls_data) < segment.p_memsz) {
            module.shared = static_cast<char *>(object->dlpi_tls_data);
            module.shared_bytes = segment.p_memsz;
        }
    }
    return module.shared != nullptr;
}

/* The file stays open, since the loader knows a library by its path. */
uint64_t load(const char *image, size_t size)
{
    const int file = memfd_create("module", 0);
    if (write(file, image, size) != ssize_t(size))
        fault(CUDA_ERROR_OUT_OF_MEMORY, "cannot store a module: %s", strerror(errno));
    Module module = {};
    module.library = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW);
    if (!module.library)
        fault(CUDA_ERROR_INVALID_IMAGE, "cannot load a module: %s", dlerror());
    module.anchor = reinterpret_cast<void *(*)()>(dlsym(module.library, "sim_touch_shared"))();
    dl_iterate_phdr(find_shared, &module);
    modules.push_back(module);
    return modules.size() - 1;
}

/* As on hardware, only a kernel with C linkage is found by its plain name. */
void find(uint64_t module, const std::string &name, Reply &reply)
{
    void *library = modules[module].library;
    const auto *code = static_cast<sim_kernel *>(dlsym(library, ("sim_kernel_" + name).c_str()));
    if (!code || !dlsym(library, name.c_str())) {
        reply.code = CUDA_ERROR_NOT_FOUND;
        return;
    }
    reply.address = kernels.size();
    reply.kernel = *code;
    reply.shared_bytes = modules[module].shared_bytes - 1;
    kernels.push_back({name, code, module});
}

bool is_poisoned(const char *bytes, size_t n)
{
    alignas(8) static char pattern[margin_bytes + 8];
    if (!pattern[0])
        poison(pattern, sizeof pattern);
    return memcmp(bytes, pattern + uintptr_t(bytes) % 8, n) == 0;
}

/* Alignment leaves some bytes around an allocation that no guard page covers. */
void check_margins()
{
    for (const auto [address, size] : allocations) {
        const size_t before = std::min(address % page_bytes, margin_bytes / 4);
        if (!is_poisoned(pointer_to(address - before), before) ||
            !is_poisoned(pointer_to(address + size), -size % margin_bytes))
            fault(CUDA_ERROR_ILLEGAL_ADDRESS,
                  "a write out of bounds, next to an allocation of %lu bytes", size);
    }
}

void run_grid(const Launch &launch, void *const *arguments)
{
    gridDim = launch.grid;
    blockDim = launch.block;
    const Module &module = modules[running->module];
    const uint64_t n_blocks = uint64_t(gridDim.x) * gridDim.y * gridDim.z;
    uint64_t block = random_bits(), stride = random_bits() % n_blocks;
    while (std::gcd(stride, n_blocks) != 1)
        stride++;
    for (uint64_t i = 0; i < n_blocks; i++) {
        block = (block + stride) % n_blocks;
        blockIdx = {unsigned(block % gridDim.x), unsigned(block / gridDim.x % gridDim.y),
                    unsigned(block / gridDim.x / gridDim.y)};
        poison(module.shared, module.shared_bytes);
        poison(sim_dynamic_shared, launch.dynamic_shared_bytes + margin_bytes);
        run_block(*running->code, arguments);
        if (!is_poisoned(sim_dynamic_shared + launch.dynamic_shared_bytes, margin_bytes))
            fault(CUDA_ERROR_ILLEGAL_ADDRESS,
                  "a write out of bounds, past %u bytes of dynamic shared memory",
                  launch.dynamic_shared_bytes);
    }
    check_margins();
}

void run(char *next, const char *end)
{
    while (next < end) {
        const auto &launch = *reinterpret_cast<const Launch *>(next);
        next += sizeof launch;
        running = &kernels[launch.kernel];
        void *arguments[SIM_MAX_PARAMETERS];
        for (int i = 0; i < running->code->n_parameters; i++) {
            arguments[i] = next;
            next += round_up(running->code->parameter_bytes[i], alignof(Launch));
        }
        run_grid(launch, arguments);
    }
    running = nullptr;
    fflush(stdout);
}

Reply serve(const Request &request, std::vector<char> &payload)
{
    Reply reply = {};
    switch (request.command) {
    case Command::map:
        map(request.address, request.size);
        break;
    case Command::unmap:
        unmap(request.address, request.size);
        break;
    case Command::load:
        reply.address = load(payload.data(), payload.size());
        break;
    case Command::find:
        find(request.address, {payload.begin(), payload.end()}, reply);
        break;
    case Command::run:
        run(payload.data(), payload.data() + payload.size());
        break;
    }
    return reply;
}
} // namespace

void fault(CUresult code, const char *format, ...) /* NOLINT(cert-dcl50-cpp): for signal handlers */
{
    Reply reply = {};
    reply.code = code;
    int n = 0;
    if (running && sim_current)
        n = snprintf(reply.message, sizeof reply.message,
                     "kernel %.100s, block (%u,%u,%u), thread (%u,%u,%u): ", running->name.c_str(),
                     blockIdx.x, blockIdx.y, blockIdx.z, sim_current->index.x, sim_current->index.y,
                     sim_current->index.z);
    else if (running)
        n = snprintf(reply.message, sizeof reply.message, "kernel %.100s: ", running->name.c_str());
    va_list values;
    va_start(values, format);
    vsnprintf(reply.message + n, sizeof reply.message - n, format, values);
    va_end(values);
    fflush(stdout);
    send_all(socket_descriptor, &reply, sizeof reply);
    _exit(1);
}
} // namespace sim

int main(int argc, char **argv)
{
    using namespace sim;
    if (argc != 2)
        return 2;
    closefrom(memory_descriptor + 1);
    seed_orders(strtoull(argv[1], nullptr, 10));
    set_up_signals();
    std::vector<char> payload;
    for (Request request; receive_all(socket_descriptor, &request, sizeof request);) {
        payload.resize(request.payload_bytes);
        if (!receive_all(socket_descriptor, payload.data(), payload.size()))
            break;
        const Reply reply = serve(request, payload);
        send_all(socket_descriptor, &reply, sizeof reply);
    }
    return 0;
}
