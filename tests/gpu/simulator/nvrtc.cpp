/* The stand-in for NVRTC. It preprocesses the source with NVRTC's macros and no system header,
 * finds the kernels in the result, and compiles that after device/prelude.h into a shared object.
 */
#include <algorithm>
#include <cuda.h>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <nvrtc.h>
#include <regex>
#include <spawn.h>
#include <sstream>
#include <sys/wait.h>
#include <unistd.h>

#include "common/process.h"
#include "common/protocol.h"

using namespace sim;
namespace fs = std::filesystem;

namespace
{
using Words = std::vector<std::string>;

constexpr int toolkit_major = CUDA_VERSION / 1000;
constexpr int architectures[] = {75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};

struct Program {
    std::string name, source, log, cubin;
    std::map<std::string, std::string> headers;
};
using Programs = Handles<nvrtcProgram, Program, NVRTC_ERROR_INVALID_PROGRAM>;

struct Options {
    int architecture = 75;
    bool is_virtual = true; /* compute_XY, for which there is no cubin */
    bool fuses = true;
    Words preprocessor;
};

struct Folder {
    Folder()
    {
        std::error_code ignored;
        std::string pattern = fs::temp_directory_path(ignored) / "leap-simulator-XXXXXX";
        require(mkdtemp(pattern.data()), NVRTC_ERROR_INTERNAL_ERROR,
                "cannot make a temporary folder");
        path = fs::absolute(pattern);
    }
    ~Folder()
    {
        std::error_code ignored;
        fs::remove_all(path, ignored);
    }
    fs::path path;
};

std::string read_file(const fs::path &path)
{
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    return text.str();
}

void write_file(const fs::path &path, const std::string &text)
{
    fs::create_directories(path.parent_path());
    require(bool(std::ofstream(path) << text << std::flush), NVRTC_ERROR_INTERNAL_ERROR,
            "cannot write a temporary file");
}

/* The rest of an option that starts with one of the prefixes, or else null. */
const char *value_of(const char *option, std::initializer_list<const char *> prefixes)
{
    for (const char *prefix : prefixes)
        if (strncmp(option, prefix, strlen(prefix)) == 0)
            return option + strlen(prefix);
    return nullptr;
}

bool read_architecture(const char *name, Options &options)
{
    const char *number = value_of(name, {"sm_", "compute_"});
    options.is_virtual = name[0] == 'c';
    options.architecture = number ? int(strtol(number, nullptr, 10)) : 0;
    return std::count(std::begin(architectures), std::end(architectures), options.architecture);
}

bool read_option(const char *option, Options &options)
{
    if (const char *name = value_of(option, {"--gpu-architecture=", "-arch="}))
        return read_architecture(name, options);
    if (const char *value = value_of(option, {"--fmad=", "-fmad="})) {
        options.fuses = strcmp(value, "true") == 0;
        return options.fuses || strcmp(value, "false") == 0;
    }
    if (const char *macro = value_of(option, {"--define-macro=", "-D"}))
        options.preprocessor.push_back(std::string("-D") + macro);
    else if (const char *folder = value_of(option, {"--include-path=", "-I"}))
        options.preprocessor.push_back("-I" + fs::absolute(folder).string());
    else /* those that change nothing here */
        return value_of(option, {"-std=c++17", "--std=c++17", "-lineinfo", "--generate-line-info",
                                 "-default-device", "--device-as-default-execution-space",
                                 "--maxrregcount=", "-maxrregcount=", "--ptxas-options=",
                                 "-Xptxas=", "--diag-suppress=", "-diag-suppress=",
                                 "--disable-warnings", "-w", "--restrict", "-restrict",
                                 "--extra-device-vectorization", "--device-int128", "--minimal"});
    return true;
}

void run_compiler(Program &program, const fs::path &folder, const Words &arguments)
{
    const char *chosen = getenv("LEAP_SIM_CXX");
    Words words = split(chosen && *chosen ? chosen : "c++", ' ');
    words.insert(words.begin() + 1, arguments.begin(), arguments.end());
    std::vector<char *> argv;
    for (std::string &word : words)
        argv.push_back(word.data());
    argv.push_back(nullptr);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
    posix_spawn_file_actions_addopen(&actions, 2, "log", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    pid_t child = 0;
    const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        throw Refusal{NVRTC_ERROR_INTERNAL_ERROR,
                      "cannot run " + words[0] + ": " + strerror(error)};
    int status = -1;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    program.log += read_file(folder / "log");
    require(status == 0, NVRTC_ERROR_COMPILATION, "");
}

std::string named(const std::string &name, const std::string &text)
{
    std::ostringstream file;
    file << "#line 1 " << std::quoted(name) << "\n" << text << "\n";
    return file.str();
}

std::string preprocess(Program &program, const Options &options, const fs::path &folder)
{
    for (const auto &[name, text] : program.headers) {
        require(name[0] != '/' && name.find("..") == std::string::npos, NVRTC_ERROR_INVALID_INPUT,
                "only header names that stay within a folder are simulated");
        /* NVRTC knows a header only by its whole name, so the texts have no neighbours. */
        const std::string stored = "text-" + std::to_string(new_handle());
        write_file(folder / "texts" / stored, named(name, text));
        write_file(folder / "headers" / name, "#include <" + stored + ">\n");
    }
    write_file(folder / "source.cpp", named(program.name, program.source));
    Words arguments = split("-E -std=c++17 -undef -nostdinc -w -Iheaders -Itexts -U_GNU_SOURCE "
                            "-D__CUDACC__ -D__CUDACC_RTC__ -D__LP64__ -DNULL=0 "
                            "source.cpp -o source.ii",
                            ' ');
    arguments.push_back("-D__CUDACC_VER_MAJOR__=" + std::to_string(toolkit_major));
    arguments.push_back("-D__CUDA_ARCH__=" + std::to_string(10 * options.architecture));
    arguments.insert(arguments.end(), options.preprocessor.begin(), options.preprocessor.end());
    run_compiler(program, folder, arguments);
    return read_file(folder / "source.ii");
}

/* Removes __launch_bounds__(...) from a declaration, and returns what it holds. */
std::string take_launch_bounds(std::string &head)
{
    const size_t start = head.find("__launch_bounds__");
    if (start == std::string::npos)
        return std::to_string(max_block_threads);
    const size_t open = head.find('(', start);
    size_t end = open + 1;
    for (int depth = 1; depth && end < head.size(); end++)
        depth += (head[end] == '(') - (head[end] == ')');
    std::string bounds = head.substr(open + 1, end - open - 2);
    head.erase(start, end - start);
    return bounds;
}

std::string describe_kernels(const std::string &text)
{
    const std::regex line_marker("\n#[^\n]*"), declarator(R"((\w+)\s*\()");
    std::map<std::string, std::string> bounds_of;
    for (size_t at = 0; (at = text.find("__global__", at)) != std::string::npos; at++) {
        const size_t start = text.find_last_of(";{}", at) + 1, end = text.find_first_of(";{", at);
        if (end == std::string::npos || text[end] == ';')
            continue;
        std::string head =
            std::regex_replace("\n" + text.substr(start, end - start), line_marker, " ");
        const std::string bounds = take_launch_bounds(head);
        std::smatch match;
        if (head.find("template") == std::string::npos &&
            std::regex_search(head, match, declarator))
            bounds_of[match[1]] = bounds;
    }
    std::ostringstream lines;
    for (const auto &[name, bounds] : bounds_of)
        lines << "SIM_KERNEL(" << name << ", " << bounds_of.size() << ", " << bounds << ")\n";
    return lines.str();
}

std::string bind_dynamic_shared(const std::string &text)
{
    if (text.find("extern __shared__") == std::string::npos)
        return text;
    const std::regex declaration(R"(extern __shared__ (?:__align__\(\w+\) )?([\w ]+) (\w+)\[\];)");
    return std::regex_replace(text, declaration, "$1 *const $2 = ($1 *)sim_dynamic_shared;");
}

void compile(Program &program, const Options &options)
{
    const Folder folder;
    const std::string text = preprocess(program, options, folder.path);
    write_file(folder.path / "module.cpp", bind_dynamic_shared(text) + describe_kernels(text));
    /* The device process has the sanitizer's handlers. GCC fuses only in its expensive passes. */
    Words arguments = split("-std=c++17 -O1 -w -shared -fPIC -fno-plt -fvisibility=hidden "
                            "-fno-exceptions -fno-rtti -fno-math-errno -fno-stack-protector "
                            "-fsanitize=alignment,bounds,shift-exponent -fno-sanitize-recover=all "
                            "-fexpensive-optimizations module.cpp -o module.so "
                            "-nodefaultlibs -lm -lc -lgcc",
                            ' ');
    if (__builtin_cpu_supports("fma"))
        arguments.push_back("-mfma");
    arguments.push_back(options.fuses ? "-ffp-contract=fast" : "-ffp-contract=off");
    arguments.push_back("-D__CUDA_ARCH__=" + std::to_string(10 * options.architecture));
    arguments.push_back("-include" + home_folder() + "prelude.h");
    run_compiler(program, folder.path, arguments);
    if (options.is_virtual)
        return;
    const std::string object = read_file(folder.path / "module.so");
    Cubin head = {{},
                  options.architecture,
                  toolkit_major,
                  object.size(),
                  checksum(object.data(), object.size())};
    memcpy(head.magic, cubin_magic, sizeof head.magic);
    program.cubin = std::string(reinterpret_cast<char *>(&head), sizeof head) + object;
}

nvrtcResult call(const std::function<void()> &body, const char *symbol = __builtin_FUNCTION())
{
    return nvrtcResult(enter(symbol, NVRTC_ERROR_INTERNAL_ERROR, body));
}

template <class T> T &given(T *pointer)
{
    require(pointer, NVRTC_ERROR_INVALID_INPUT, "an argument is null");
    return *pointer;
}
} // namespace

/* No real minor version is so high. It follows the prelude, so that no cache outlives a change. */
nvrtcResult nvrtcVersion(int *major, int *minor)
{
    return call([&] {
        std::string text;
        for (const char *name : {"machine.h", "prelude.h", "prelude_math.h"})
            text += read_file(home_folder() + name);
        given(major) = toolkit_major;
        given(minor) = 1000 + int(checksum(text.data(), text.size()) % 9000);
    });
}

const char *nvrtcGetErrorString(nvrtcResult result)
{
#define NAME(code)        \
    if (result == (code)) \
        return #code;
    NAME(NVRTC_SUCCESS)
    NAME(NVRTC_ERROR_OUT_OF_MEMORY)
    NAME(NVRTC_ERROR_PROGRAM_CREATION_FAILURE)
    NAME(NVRTC_ERROR_INVALID_INPUT)
    NAME(NVRTC_ERROR_INVALID_PROGRAM)
    NAME(NVRTC_ERROR_INVALID_OPTION)
    NAME(NVRTC_ERROR_COMPILATION)
    NAME(NVRTC_ERROR_BUILTIN_OPERATION_FAILURE)
    NAME(NVRTC_ERROR_INTERNAL_ERROR)
    return "NVRTC_ERROR unknown";
}

nvrtcResult nvrtcGetNumSupportedArchs(int *numArchs)
{
    return call([&] { given(numArchs) = std::size(architectures); });
}

nvrtcResult nvrtcGetSupportedArchs(int *supportedArchs)
{
    return call([&] { memcpy(&given(supportedArchs), architectures, sizeof architectures); });
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *prog, const char *src, const char *name,
                               int numHeaders, const char *const *headers,
                               const char *const *includeNames)
{
    return call([&] {
        auto program = std::make_shared<Program>();
        program->name = name && *name ? name : "default_program";
        program->source = &given(src);
        for (int i = 0; i < numHeaders; i++)
            program->headers.emplace(&given((&given(includeNames))[i]),
                                     &given((&given(headers))[i]));
        given(prog) = Programs::add(program);
    });
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *prog)
{
    return call([&] {
        Programs::remove(given(prog));
        *prog = nullptr;
    });
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram prog, int numOptions, const char *const *options)
{
    return call([&] {
        Program &program = *Programs::get(prog);
        program.log = program.cubin = "";
        Options chosen;
        for (int i = 0; i < numOptions; i++) {
            if (!read_option(options[i], chosen)) {
                program.log = std::string("nvrtc: error: invalid, or not simulated: ") + options[i];
                throw Refusal{NVRTC_ERROR_INVALID_OPTION, ""};
            }
        }
        count("compilations");
        compile(program, chosen);
    });
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram prog, size_t *logSizeRet)
{
    return call([&] { given(logSizeRet) = Programs::get(prog)->log.size() + 1; });
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram prog, char *log)
{
    return call([&] {
        const std::string &text = Programs::get(prog)->log;
        memcpy(&given(log), text.c_str(), text.size() + 1);
    });
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram prog, size_t *cubinSizeRet)
{
    return call([&] { given(cubinSizeRet) = Programs::get(prog)->cubin.size(); });
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram prog, char *cubin)
{
    return call([&] { Programs::get(prog)->cubin.copy(&given(cubin), std::string::npos); });
}
