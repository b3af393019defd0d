/* What the three stand-ins share within a process: settings, counters, injected failures, and the
 * frame of every entry point. One lock guards all of their state. */
#ifndef LEAP_SIMULATOR_PROCESS_H
#define LEAP_SIMULATOR_PROCESS_H

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace sim
{
/* Thrown to end a call with a result of its library. A message marks a broken rule. */
struct Refusal {
    int code;
    std::string message;
};

inline void require(bool holds, int code, const char *message)
{
    if (!holds)
        throw Refusal{code, message};
}

struct Tally {
    std::map<std::string, uint64_t> counts, kernels;
    void add(const Tally &other);
};

/* A variable that is never destroyed, since other threads may run while the process exits. */
template <class T> T &lasting()
{
    static T *const value = new T;
    return *value;
}

std::mutex &state_lock();
/* Runs `body` without the lock. */
void unlocked(const std::function<void()> &body);

long long setting(const char *name, long long otherwise);
/* Where the stand-ins are, with a final slash. */
std::string home_folder();
std::vector<std::string> split(const std::string &text, char separator);
uint64_t checksum(const char *bytes, size_t n);
double now_s();

/* Adds to what the current call has counted. */
void count(const Tally &tally);
void count(const char *counter, uint64_t n = 1);
void report_violation(const std::string &message);
/* For a wait that would never end on hardware. */
[[noreturn]] void end_hung_process(const std::string &message);
/* How long such a wait lasts first, since another thread may yet end it. */
double hang_s();

/* Counts an occurrence. Returns the code that LEAP_SIM_FAIL has for it, or 0. */
int injected(const std::string &name, int default_code);

/* Runs an entry point's body under the lock, and returns the code of its Refusal, or 0. */
int enter(const std::string &symbol, int default_failure, const std::function<void()> &body);

/* Opaque handles that are never reused, so that a stale one is always noticed. */
uintptr_t new_handle();

template <class Handle, class Object, int bad_code> class Handles
{
  public:
    static Handle add(std::shared_ptr<Object> object)
    {
        auto handle =
            reinterpret_cast<Handle>(new_handle()); /* NOLINT(performance-no-int-to-ptr) */
        all()[handle] = std::move(object);
        return handle;
    }
    static std::shared_ptr<Object> get(Handle handle)
    {
        const auto found = all().find(handle);
        require(found != all().end(), bad_code, "a handle was destroyed, or never created");
        return found->second;
    }
    static void remove(Handle handle)
    {
        get(handle);
        all().erase(handle);
    }
    static std::map<Handle, std::shared_ptr<Object>> &all()
    {
        return lasting<std::map<Handle, std::shared_ptr<Object>>>();
    }
};
} // namespace sim

#endif
