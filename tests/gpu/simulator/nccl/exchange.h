/* The shared memory through which the ranks of one communicator meet. They are on one machine.
 * Nothing here blocks, except `pause`. */
#ifndef LEAP_SIMULATOR_EXCHANGE_H
#define LEAP_SIMULATOR_EXCHANGE_H

#include <cstdint>
#include <string>

namespace sim
{
class Exchange
{
  public:
    static constexpr int max_ranks = 64;
    static constexpr size_t round_bytes = 1 << 18;

    /* What the ranks must agree on in a round. */
    struct Subject {
        uint64_t count;
        int type, operation;
    };

    /* Returns a path that others can open while this process lives. */
    static std::string create();

    Exchange(const char *path, int own_rank, int size);
    Exchange(const Exchange &) = delete;
    Exchange &operator=(const Exchange &) = delete;
    ~Exchange();

    int size() const
    {
        return n_ranks;
    }

    /* Starts this rank's next round, once the last is complete. */
    void post(const Subject &subject, const void *bytes, size_t n);
    bool is_complete();
    /* What a rank posted in the round, once it is complete. */
    const Subject &subject(int of_rank) const;
    const char *bytes(int of_rank) const;

    /* A rank that has left, or died, without posting in this round; or -1. */
    int lost_rank() const;
    bool is_awaited() const;
    uint64_t n_rounds() const;
    void leave();
    /* Sleeps until another rank posts, or briefly. */
    void pause() const;

  private:
    struct Board;
    const int rank, n_ranks;
    int file;
    Board *board;
    uint32_t posts_seen = 0;
};
} // namespace sim

#endif
