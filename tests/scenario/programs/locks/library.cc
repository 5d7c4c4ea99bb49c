// The locks of C++'s library.
#include <array>
#include <mutex>
#include <shared_mutex>

#include "duel.h"

namespace store
{
struct Shard {
    int items;
    std::mutex lock;
};
std::array<Shard, 3> shards;
std::shared_mutex index;
} // namespace store

TRACED static void add_item(void *)
{
    std::lock_guard<std::mutex> hold(store::shards[1].lock);
}

TRACED static void look_up(void *)
{
    std::shared_lock<std::shared_mutex> hold(store::index);
}

TRACED static pthread_t rebuild(duel *adder, duel *reader, pthread_t *other)
{
    {
        std::unique_lock<std::shared_mutex> hold(store::index);
        *other = begin_duel(reader, 5);
    }
    std::lock_guard<std::mutex> hold(store::shards[1].lock);
    return begin_duel(adder, 5);
}

int main()
{
    duel adder = {&store::shards[1].lock, 0, 0, 0, add_item};
    duel reader = {&store::index, 0, 0, 0, look_up};
    pthread_t other;
    pthread_join(rebuild(&adder, &reader, &other), nullptr);
    pthread_join(other, nullptr);
    print_duel("store::shards[1].lock", &adder);
    print_duel("store::index", &reader);
}
