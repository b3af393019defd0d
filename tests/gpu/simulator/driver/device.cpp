/* Initialisation, devices, primary contexts and the device process of each. */
#include <algorithm>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver.h"

using namespace sim;

namespace
{
struct Driver {
    bool is_initialised = false;
    std::vector<int> visible;
    std::map<int, Shared<Context>> primary;
};
using Contexts = Handles<CUcontext, Context, CUDA_ERROR_INVALID_CONTEXT>;

thread_local CUcontext current;

CUuuid uuid_of(int device)
{
    CUuuid uuid;
    memcpy(uuid.bytes, "....simulatedGPU", sizeof uuid.bytes);
    for (int i = 0; i < 4; i++)
        uuid.bytes[i] = char(device >> (24 - 8 * i));
    return uuid;
}

std::string uuid_text(int device)
{
    const CUuuid uuid = uuid_of(device);
    std::string text = "GPU";
    for (int i = 0; i < 16; i++) {
        char digits[3];
        snprintf(digits, sizeof digits, "%02x", uint8_t(uuid.bytes[i]));
        text += (i % 2 == 0 && i != 2 && i <= 10 ? "-" : "") + std::string(digits);
    }
    return text;
}

/* The list ends before its first entry that names no single device. */
std::vector<int> visible_devices()
{
    const int n_devices = int(setting("LEAP_SIM_DEVICES", 4));
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    std::vector<int> visible;
    for (int i = 0; !list && i < n_devices; i++)
        visible.push_back(i);
    for (const std::string &entry : split(list ? list : "", ',')) {
        std::vector<int> named;
        for (int i = 0; i < n_devices; i++)
            if (entry == std::to_string(i) || uuid_text(i).rfind(entry, 0) == 0)
                named.push_back(i);
        if (named.size() != 1)
            break;
        require(!std::count(visible.begin(), visible.end(), named[0]), CUDA_ERROR_INVALID_DEVICE,
                "");
        visible.push_back(named[0]);
    }
    return visible;
}

int node_device(CUdevice ordinal)
{
    const std::vector<int> &visible = lasting<Driver>().visible;
    require(size_t(ordinal) < visible.size(), CUDA_ERROR_INVALID_DEVICE, "no such device");
    return visible[ordinal];
}

/* Moves a descriptor clear of those that the device process expects. */
int raised(int descriptor)
{
    const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, memory_descriptor + 1);
    close(descriptor);
    return copy;
}

void start_device(Context &context)
{
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0,
            CUDA_ERROR_OPERATING_SYSTEM, "cannot make a socket");
    context.socket = ends[0];
    context.memory_file = raised(memfd_create("simulated-gpu", MFD_CLOEXEC));
    const int far_end = raised(ends[1]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, far_end, socket_descriptor);
    posix_spawn_file_actions_adddup2(&actions, context.memory_file, memory_descriptor);
    std::string path = home_folder() + "simulated-device";
    std::string seed = std::to_string(setting("LEAP_SIM_SEED", 1) + 1000003LL * context.device);
    char *argv[] = {path.data(), seed.data(), nullptr};
    const int error = posix_spawn(&context.process, argv[0], &actions, nullptr, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(far_end);
    if (error)
        throw Refusal{CUDA_ERROR_OPERATING_SYSTEM, "cannot run " + path + ": " + strerror(error)};
}

void destroy(Context &context)
{
    shutdown(context.socket, SHUT_RDWR);
    close(context.socket);
    while (waitpid(context.process, nullptr, 0) < 0 && errno == EINTR) {
    }
    context.sticky_error = CUDA_ERROR_CONTEXT_IS_DESTROYED;
    free_all(context);
    close(context.memory_file);
    for (const auto &stream : context.streams)
        stream->items.clear();
    context.streams.clear();
    context.legacy_stream.reset();
}

/* Shared memory on each multiprocessor, from the programming guide's table of capabilities. */
int shared_kilobytes()
{
    const int sm = capability();
    if (sm >= 90 && sm < 120)
        return 228;
    return sm == 80 || sm == 87 ? 164 : sm > 80 ? 100 : 64;
}
} // namespace

void sim::require_initialised()
{
    require(lasting<Driver>().is_initialised, CUDA_ERROR_NOT_INITIALIZED,
            "cuInit has not succeeded");
}

CUresult sim::call(const std::function<void()> &body, CUresult default_failure, const char *symbol)
{
    return CUresult(enter(symbol, default_failure, [&] {
        require_initialised();
        body();
    }));
}

int sim::capability()
{
    return int(setting("LEAP_SIM_CAPABILITY", 90));
}

uint64_t sim::memory_bytes()
{
    return setting("LEAP_SIM_MEMORY", 4LL << 30);
}

int sim::attribute(CUdevice_attribute which)
{
#define IS(name, value)                      \
    if (which == CU_DEVICE_ATTRIBUTE_##name) \
        return value;
    IS(COMPUTE_CAPABILITY_MAJOR, capability() / 10)
    IS(COMPUTE_CAPABILITY_MINOR, capability() % 10)
    IS(MULTIPROCESSOR_COUNT, int(setting("LEAP_SIM_MULTIPROCESSORS", 2)))
    IS(WARP_SIZE, 32)
    IS(MAX_THREADS_PER_BLOCK, max_block_threads)
    IS(MAX_BLOCK_DIM_X, 1024)
    IS(MAX_BLOCK_DIM_Y, 1024)
    IS(MAX_BLOCK_DIM_Z, 64)
    IS(MAX_GRID_DIM_X, INT32_MAX)
    IS(MAX_GRID_DIM_Y, 65535)
    IS(MAX_GRID_DIM_Z, 65535)
    IS(MAX_THREADS_PER_MULTIPROCESSOR, 2048)
    IS(MAX_BLOCKS_PER_MULTIPROCESSOR, 32)
    IS(MAX_REGISTERS_PER_BLOCK, 65536)
    IS(MAX_REGISTERS_PER_MULTIPROCESSOR, 65536)
    IS(MAX_SHARED_MEMORY_PER_BLOCK, 48 * 1024)
    IS(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, (shared_kilobytes() - 1) * 1024)
    IS(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, shared_kilobytes() * 1024)
    IS(UNIFIED_ADDRESSING, 1)
    IS(CAN_MAP_HOST_MEMORY, 1)
    IS(COMPUTE_MODE, CU_COMPUTEMODE_DEFAULT)
    IS(KERNEL_EXEC_TIMEOUT, 0)
    IS(INTEGRATED, 0)
    throw Refusal{CUDA_ERROR_INVALID_VALUE,
                  "attribute " + std::to_string(which) + " is not simulated"};
}

Shared<Context> sim::current_context()
{
    require(current, CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
    Shared<Context> context = Contexts::get(current);
    context->check();
    return context;
}

void Context::check() const
{
    require(n_retains > 0, CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context has been released");
    require(sticky_error == CUDA_SUCCESS, sticky_error, "");
}

void Context::fail(int code, const std::string &message)
{
    sticky_error = CUresult(code);
    if (!message.empty())
        report_violation(message);
    throw Refusal{code, ""};
}

Reply Context::ask(Command command, uint64_t address, uint64_t size, const std::string &payload)
{
    const Request request = {command, address, size, payload.size()};
    const std::string message =
        std::string(reinterpret_cast<const char *>(&request), sizeof request) + payload;
    Reply reply;
    if (!send_all(socket, message.data(), message.size()) ||
        !receive_all(socket, &reply, sizeof reply))
        fail(CUDA_ERROR_LAUNCH_FAILED, "the device process has ended");
    if (reply.message[0])
        fail(reply.code, reply.message);
    require(reply.code == CUDA_SUCCESS, reply.code, "");
    return reply;
}

CUresult cuInit(unsigned Flags)
{
    return CUresult(enter(__func__, CUDA_ERROR_UNKNOWN, [&] {
        require(Flags == 0, CUDA_ERROR_INVALID_VALUE, "the flags must be 0");
        Driver &driver = lasting<Driver>();
        if (!driver.is_initialised)
            driver.visible = visible_devices();
        require(!driver.visible.empty(), CUDA_ERROR_NO_DEVICE, "");
        driver.is_initialised = true;
    }));
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    return CUresult(enter(__func__, CUDA_ERROR_UNKNOWN, [&] {
        given(driverVersion) = int(setting("LEAP_SIM_DRIVER_VERSION", CUDA_VERSION));
    }));
}

CUresult cuDeviceGetCount(int *count)
{
    return call([&] { given(count) = int(lasting<Driver>().visible.size()); });
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    return call([&] {
        node_device(ordinal);
        given(device) = ordinal;
    });
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    return call([&] {
        node_device(dev);
        snprintf(&given(name), len, "Simulated GPU");
    });
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev)
{
    return call([&] { given(uuid) = uuid_of(node_device(dev)); });
}

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev)
{
    return call([&] { snprintf(&given(pciBusId), len, "0000:%02x:00.0", node_device(dev) + 1); });
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    return call([&] {
        node_device(dev);
        given(pi) = attribute(attrib);
    });
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev)
{
    return call([&] {
        node_device(dev);
        given(bytes) = memory_bytes();
    });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    return call([&] {
        Shared<Context> &context = lasting<Driver>().primary[node_device(dev)];
        if (!context || context->n_retains == 0) {
            auto fresh = std::make_shared<Context>();
            fresh->device = node_device(dev);
            start_device(*fresh);
            fresh->handle = context ? context->handle : Contexts::add(fresh);
            fresh->legacy_stream = fresh->streams.emplace_back(std::make_shared<Stream>());
            fresh->legacy_stream->context = context = Contexts::all()[fresh->handle] = fresh;
        }
        given(pctx) = context->handle;
        context->n_retains++;
    });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev)
{
    return call([&] {
        const Shared<Context> context = lasting<Driver>().primary[node_device(dev)];
        require(context && context->n_retains > 0, CUDA_ERROR_INVALID_CONTEXT,
                "the context is not retained");
        if (--context->n_retains == 0)
            destroy(*context);
    });
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    return call([&] { current = ctx ? Contexts::get(ctx)->handle : nullptr; });
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    return call([&] { given(pctx) = current; });
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    return call([&] {
        const int wanted = current_context()->device;
        for (given(device) = 0; node_device(*device) != wanted;)
            ++*device;
    });
}

CUresult cuCtxSynchronize()
{
    return call([&] { synchronise(*current_context()); });
}
