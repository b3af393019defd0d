#include "process.h"

#include <charconv>
#include <chrono>
#include <cstring>
#include <dlfcn.h>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <unistd.h>

namespace sim
{
namespace
{
using Counts = std::map<std::string, uint64_t>;

struct Injection {
    std::string name;
    long long occurrence, code;
};

struct Process {
    pid_t id = getpid();
    long long rank = setting("OMPI_COMM_WORLD_RANK",
                             setting("PMIX_RANK", setting("PMI_RANK", setting("SLURM_PROCID", 0))));
    Tally total;
    Counts calls, occurrences;
    std::vector<Injection> injections;
    std::ofstream log;
};

thread_local Tally *counted_in_call;

[[noreturn]] void end_process(int status, const std::string &message)
{
    fprintf(stderr, "simulated GPU: %s\n", message.c_str());
    _exit(status);
}

long long parse_number(const std::string &text, const char *variable)
{
    long long value = 0;
    const char *end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data(), end, value);
    if (parsed.ec != std::errc() || parsed.ptr != end || value < 0)
        end_process(2, variable + (" has '" + text + "' where a whole number belongs"));
    return value;
}

void read_injections(Process &process)
{
    const char *variable = "LEAP_SIM_FAIL", *list = getenv(variable);
    for (const std::string &item : split(list ? list : "", ',')) {
        const size_t at = item.find('@');
        const auto fields = split(item.substr(0, at), ':');
        if (fields.empty() || fields.size() > 3)
            end_process(2, "LEAP_SIM_FAIL takes NAME[:N[:CODE]][@RANK], not '" + item + "'");
        const auto field = [&](size_t i, long long otherwise) {
            return i < fields.size() ? parse_number(fields[i], variable) : otherwise;
        };
        if (at == std::string::npos || parse_number(item.substr(at + 1), variable) == process.rank)
            process.injections.push_back({fields[0], field(1, 1), field(2, 0)});
    }
}

/* Closed unless the variable names a folder. */
std::ofstream open_output(const char *variable, const char *extension)
{
    const char *folder = getenv(variable);
    if (!folder || !*folder)
        return {};
    const Process &process = lasting<Process>();
    std::error_code ignored;
    std::filesystem::create_directories(folder, ignored);
    std::ofstream file(folder + ("/rank" + std::to_string(process.rank)) + "-" +
                       std::to_string(process.id) + extension);
    if (!file)
        end_process(2, std::string("cannot write in ") + folder);
    return file;
}

/* Every key is an identifier. */
std::string members(const Counts &counts)
{
    std::string text;
    for (const auto &[key, n] : counts)
        text += (text.empty() ? "\"" : ", \"") + key + "\": " + std::to_string(n);
    return text;
}

void log_call(const std::string &name, const Tally &tally)
{
    std::ofstream &log = lasting<Process>().log;
    if (!log.is_open() || tally.counts.empty())
        return;
    log << "{\"call\": \"" << name << "\", " << members(tally.counts);
    if (!tally.kernels.empty())
        log << ", \"kernels\": {" << members(tally.kernels) << "}";
    log << "}" << std::endl;
}

__attribute__((constructor)) void start()
{
    Process &process = lasting<Process>();
    for (const char *counter :
         {"uploads",        "upload_bytes",         "downloads",        "download_bytes",
          "device_copies",  "device_copy_bytes",    "memsets",          "launches",
          "graph_launches", "graph_instantiations", "all_reduces",      "all_reduce_bytes",
          "allocations",    "allocation_bytes",     "host_allocations", "host_allocation_bytes",
          "frees",          "synchronisations",     "compilations",     "module_loads",
          "violations"})
        process.total.counts[counter] = 0;
    read_injections(process);
    process.log = open_output("LEAP_SIM_LOG", ".jsonl");
}

__attribute__((destructor)) void write_counters()
{
    const Process &process = lasting<Process>();
    if (process.id == getpid())
        open_output("LEAP_SIM_COUNTERS", ".json")
            << "{\"rank\": " << process.rank << ", " << members(process.total.counts)
            << ", \"kernels\": {" << members(process.total.kernels) << "}, \"calls\": {"
            << members(process.calls) << "}}\n";
}
} // namespace

void Tally::add(const Tally &other)
{
    for (const auto &[key, n] : other.counts)
        if (n)
            counts[key] += n;
    for (const auto &[key, n] : other.kernels)
        kernels[key] += n;
}

std::mutex &state_lock()
{
    return lasting<std::mutex>();
}

void unlocked(const std::function<void()> &body)
{
    state_lock().unlock();
    body();
    state_lock().lock();
}

long long setting(const char *name, long long otherwise)
{
    const char *text = getenv(name);
    return text && *text ? parse_number(text, name) : otherwise;
}

std::string home_folder()
{
    Dl_info library;
    dladdr(reinterpret_cast<void *>(home_folder), &library);
    return std::filesystem::absolute(library.dli_fname).remove_filename();
}

std::vector<std::string> split(const std::string &text, char separator)
{
    std::vector<std::string> parts;
    std::istringstream stream(text);
    for (std::string part; std::getline(stream, part, separator);)
        if (!part.empty())
            parts.push_back(part);
    return parts;
}

uint64_t checksum(const char *bytes, size_t n)
{
    return std::hash<std::string_view>()({bytes, n});
}

double now_s()
{
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
}

void count(const Tally &tally)
{
    lasting<Process>().total.add(tally);
    if (counted_in_call)
        counted_in_call->add(tally);
}

void count(const char *counter, uint64_t n)
{
    count(Tally{{{counter, n}}, {}});
}

void report_violation(const std::string &message)
{
    fprintf(stderr, "simulated GPU: %s\n", message.c_str());
    count("violations");
}

void end_hung_process(const std::string &message)
{
    end_process(97, "this would hang: " + message);
}

double hang_s()
{
    return 1e-3 * double(setting("LEAP_SIM_HANG_MS", 10000));
}

int injected(const std::string &name, int default_code)
{
    Process &process = lasting<Process>();
    if (process.injections.empty())
        return 0;
    const auto occurrence = static_cast<long long>(++process.occurrences[name]);
    for (const Injection &injection : process.injections)
        if (injection.name == name && injection.occurrence == occurrence)
            return injection.code ? int(injection.code) : default_code;
    return 0;
}

int enter(const std::string &symbol, int default_failure, const std::function<void()> &body)
{
    const std::lock_guard<std::mutex> guard(state_lock());
    const std::string name = symbol.substr(0, symbol.find("_v"));
    lasting<Process>().calls[name]++;
    Tally counted;
    counted_in_call = &counted;
    int code = injected(name, default_failure);
    try {
        if (!code)
            body();
    } catch (const Refusal &refusal) {
        code = refusal.code;
        if (!refusal.message.empty())
            report_violation(name + ": " + refusal.message);
    }
    counted_in_call = nullptr;
    log_call(name, counted);
    return code;
}

uintptr_t new_handle()
{
    static uintptr_t last = 0x5100000000;
    return last += 16;
}
} // namespace sim
