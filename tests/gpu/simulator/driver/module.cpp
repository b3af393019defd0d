/* Modules, kernels and launches. */
#include <algorithm>

#include "driver.h"

using namespace sim;

namespace
{
struct Module {
    Shared<Context> context;
    uint64_t address;
    std::map<std::string, CUfunction> functions;
};

struct Function {
    std::weak_ptr<Module> module;
    std::string name;
    uint64_t address;
    sim_kernel kernel;
    int shared_bytes; /* an even share of its module's, which is all that the compiler tells */
    int max_dynamic_shared_bytes;
};
using Modules = Handles<CUmodule, Module, CUDA_ERROR_INVALID_HANDLE>;
using Functions = Handles<CUfunction, Function, CUDA_ERROR_INVALID_HANDLE>;

/* A cubin runs on its own major architecture, from its minor one on. */
std::string shared_object(const char *image)
{
    require(strncmp(image, cubin_magic, sizeof cubin_magic) == 0, CUDA_ERROR_INVALID_IMAGE, "");
    Cubin head;
    memcpy(&head, image, sizeof head);
    require(checksum(image + sizeof head, head.size) == head.checksum, CUDA_ERROR_INVALID_IMAGE,
            "");
    require(head.toolkit_major <= setting("LEAP_SIM_DRIVER_VERSION", CUDA_VERSION) / 1000,
            CUDA_ERROR_INVALID_IMAGE, "the cubin is from a newer CUDA than the driver");
    require(head.architecture / 10 == capability() / 10 && head.architecture <= capability(),
            CUDA_ERROR_NO_BINARY_FOR_GPU, "the cubin is for another architecture");
    return {image + sizeof head, head.size};
}

void check_limits(const Function &function, const Launch &launch)
{
    const auto fits = [](sim_index shape, int first_attribute) {
        const unsigned sizes[] = {shape.x, shape.y, shape.z};
        for (int i = 0; i < 3; i++)
            if (sizes[i] < 1 ||
                sizes[i] > unsigned(attribute(CUdevice_attribute(first_attribute + i))))
                return false;
        return true;
    };
    const auto refuse_unless = [&](bool holds, const char *message) {
        if (!holds)
            throw Refusal{CUDA_ERROR_INVALID_VALUE, "kernel " + function.name + ": " + message};
    };
    refuse_unless(fits(launch.grid, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
                  "the grid is empty or too large");
    const unsigned n_threads = launch.block.x * launch.block.y * launch.block.z;
    refuse_unless(fits(launch.block, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X) &&
                      n_threads <= max_block_threads,
                  "the block is empty or too large");
    refuse_unless(int(n_threads) <= function.kernel.max_threads,
                  "the block exceeds __launch_bounds__");
    refuse_unless(launch.dynamic_shared_bytes <= int64_t(function.max_dynamic_shared_bytes),
                  "too much shared memory");
}

/* The arguments are copied at the launch, as the driver does. */
std::string pack(const Function &function, const Launch &launch, void **arguments)
{
    std::string bytes(reinterpret_cast<const char *>(&launch), sizeof launch);
    for (int i = 0; i < function.kernel.n_parameters; i++) {
        bytes.append(&given(static_cast<char *>((&given(arguments))[i])),
                     function.kernel.parameter_bytes[i]);
        bytes.resize(round_up(bytes.size(), alignof(Launch)));
    }
    return bytes;
}
} // namespace

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    return call([&] {
        auto loaded = std::make_shared<Module>();
        loaded->context = current_context();
        require_safe_from_capture();
        const std::string object = shared_object(&given(static_cast<const char *>(image)));
        loaded->address = loaded->context->ask(Command::load, 0, 0, object).address;
        given(module) = Modules::add(loaded);
        count("module_loads");
    });
}

CUresult cuModuleUnload(CUmodule hmod)
{
    return call([&] {
        const Shared<Module> module = Modules::get(hmod);
        module->context->check();
        synchronise(*module->context);
        for (const auto &entry : module->functions)
            Functions::remove(entry.second);
        Modules::remove(hmod);
    });
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    return call([&] {
        const Shared<Module> module = Modules::get(hmod);
        module->context->check();
        if (!module->functions.count(&given(name))) {
            const Reply reply = module->context->ask(Command::find, module->address, 0, name);
            const int shared_bytes = int(reply.shared_bytes) / reply.kernel.n_siblings;
            module->functions[name] = Functions::add(std::make_shared<Function>(Function{
                module, name, reply.address, reply.kernel, shared_bytes,
                attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK) - shared_bytes}));
        }
        given(hfunc) = module->functions[name];
    });
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value)
{
    return call([&] {
        Function &function = *Functions::get(hfunc);
        if (attrib == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)
            return;
        require(attrib == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CUDA_ERROR_INVALID_VALUE,
                "the attribute cannot be set");
        const int limit = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
        require(value >= 0 && value <= limit - function.shared_bytes, CUDA_ERROR_INVALID_VALUE,
                "too much shared memory");
        function.max_dynamic_shared_bytes = value;
    });
}

/* As if every thread took the most registers that its kernel's bounds allow. That keeps small the
 * grids that are sized to fill the device. */
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *numBlocks, CUfunction func, int blockSize,
                                                     size_t dynamicSMemSize)
{
    return call([&] {
        const Function &function = *Functions::get(func);
        require(blockSize > 0, CUDA_ERROR_INVALID_VALUE, "the block is empty");
        const int n_threads = std::max(256, function.kernel.max_threads);
        const size_t by_shared =
            attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) /
            (1024 + function.shared_bytes + dynamicSMemSize);
        const bool can_launch = blockSize <= function.kernel.max_threads;
        given(numBlocks) =
            can_launch ? int(std::min(n_threads / round_up(blockSize, 32), by_shared)) : 0;
    });
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra)
{
    return call([&] {
        const Shared<Stream> stream = stream_of(hStream);
        const Function &function = *Functions::get(f);
        require(function.module.lock()->context == stream->context, CUDA_ERROR_INVALID_HANDLE,
                "the kernel is of another context");
        require(!extra, CUDA_ERROR_INVALID_VALUE, "`extra` is not simulated");
        const Launch launch = {function.address,
                               {gridDimX, gridDimY, gridDimZ},
                               {blockDimX, blockDimY, blockDimZ},
                               sharedMemBytes};
        check_limits(function, launch);
        Work work;
        work.tally = {{{"launches", 1}}, {{function.name, 1}}};
        work.launch = pack(function, launch, kernelParams);
        work.module = function.module;
        submit(stream, std::move(work));
    });
}
