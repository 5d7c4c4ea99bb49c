// Prints lines of an expression, a tab and its value, as they are when inspect() is called.
#include "check.h"
#include "printed.h"

#include <array>
#include <atomic>
#include <csignal>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <sys/time.h>
#include <unordered_map>
#include <unordered_set>
#include <vector>

using std::string;

struct User {
    int id;
    string name;

    string as_json() const
    {
        return "{\"id\":" + json(id) + ",\"name\":" + json(name) + "}";
    }
};

struct alignas(32) Wide {
    char letter;

    string as_json() const
    {
        return "{\"letter\":" + json(letter) + "}";
    }
};

struct Base {
    int level = 1;
};

struct Left : Base {
};

struct Right : Base {
};

struct Derived : Left, Right {
    int level = 3;
};

static int numbers[] = {4, 5, 6};

struct Request {
    string path = "/get", empty, body = "a text that is too long to be stored in place";
    std::string_view view = "viewed";
    std::unique_ptr<User> user{new User{7, "alice"}}, nobody;
    std::unique_ptr<int[]> block{new int[2]{8, 9}};
    std::shared_ptr<User> session = std::make_shared<User>(User{8, "bob"}), again = session;
    std::weak_ptr<User> watcher = session, expired = std::make_shared<User>();
    std::optional<int> deadline = 250, zero = 0, never;
    std::optional<string> note = "noted", no_note;
    std::optional<User> owner = User{9, "carol"};
    std::variant<int, string, double> word = string("held"), real = 2.5;
    std::pair<int, string> pair = {1, "one"};
    std::tuple<char, string, long> tuple = {'x', "two", -3};
    std::array<short, 3> array = {1, -2, 3};
    std::array<int, 0> nothing;
    std::span<int> span = numbers;
    std::span<int, 2> fixed{numbers, 2};
    std::atomic<int> references{3};
    std::atomic<bool> is_done{true};
    std::vector<int> items = {10, 20, 30}, no_items;
    std::vector<string> words = {"a", "", "a third word, which is a long one"};
    std::vector<bool> bits;
    std::deque<long> queue;
    std::list<string> list = {"x", "y", "z"}, no_list;
    std::list<Wide> wide = {{'w'}, {'v'}};
    std::map<string, int> headers = {{"host", 1}, {"", 2}, {"ho", 3}, {"a key of many words", 4}};
    std::map<int, string> names, no_names;
    std::map<char, Wide> aligned = {{'a', {'b'}}};
    std::map<int, int, std::greater<int>> falling = {{1, 2}, {3, 4}, {5, 6}};
    std::multimap<string, int> repeated = {{"k", 1}, {"k", 2}};
    std::set<short> set = {3, -1, 2};
    std::unordered_map<string, User> users = {{"ann", {1, "Ann"}}, {"bo", {2, "Bo"}}};
    std::unordered_map<int, int> squares = {{2, 4}, {3, 9}, {-4, 16}}, no_squares;
    std::unordered_set<string> tags = {"red", "green"};
    std::map<string, std::vector<std::optional<int>>> nested = {{"a", {1, {}}}, {"b", {}}};
    std::map<string, std::map<int, std::list<int>>> deep = {{"a", {{1, {2, 3}}, {4, {}}}}};
    std::vector<std::shared_ptr<User>> crowd = {session};
    Derived derived;
};

struct Large {
    std::map<int, int> tree;
    std::map<string, int> named;
    std::unordered_map<int, int> table;
    std::list<int> list;
};

// Each is broken in another way. They are never destroyed.
struct Broken {
    std::list<int> circle = {1, 2, 3}, torn = {1, 2, 3};
    std::map<int, int> tree = {{1, 1}, {2, 2}, {3, 3}};
    std::unordered_map<int, int> table = {{1, 1}, {2, 2}, {3, 3}};
    std::vector<int> backwards = {1, 2};
    std::vector<int> sound = {1, 2};
};

TRACED void inspect(const Request &r, int two)
{
    // clang passes no argument that is unused.
    __asm__ volatile("" ::"r"(&r), "r"(two) : "memory");
}

TRACED void measure(const Large &large)
{
    BARRIER();
}

TRACED void survive(const Broken &broken, const Request &junk)
{
    BARRIER();
}

TRACED std::optional<int> half(int number)
{
    BARRIER();
    return number % 2 ? std::nullopt : std::optional(number / 2);
}

TRACED void wait_with(const Request &request)
{
    puts("waiting");
    fflush(stdout);
    getchar();
    BARRIER();
}

// The words of the node that holds an element, as far as they lie before it.
static void **before(const void *element)
{
    return reinterpret_cast<void **>(reinterpret_cast<uintptr_t>(element) & ~uintptr_t{7});
}

static void break_things()
{
    Broken &broken = *new Broken;
    void **node = before(&*++broken.circle.begin()) - 2;
    node[0] = node[1] = node;
    node = before(&broken.torn.front()) - 2;
    node[0] = node[1] = reinterpret_cast<void *>(8);
#ifdef _LIBCPP_VERSION
    node = before(&*broken.tree.begin()) - 3;
    node[0] = node[1] = node[2] = node;
    node = before(&*broken.table.begin()) - 2;
#else
    node = before(&*broken.tree.begin()) - 4;
    node[1] = node[2] = node[3] = node;
    node = before(&*broken.table.begin()) - 1;
#endif
    node[0] = node;
    node = before(&broken.backwards);
    std::swap(node[0], node[1]);
    static unsigned long junk[sizeof(Request) / sizeof(long)];
    for (int round = 0; round < 50; round++) {
        // Small numbers, wild pointers, and pointers into the junk itself.
        for (unsigned long &word : junk) {
            unsigned long choices[] = {random() % 5UL, random() * 0x100000001UL,
                                       reinterpret_cast<unsigned long>(junk + random() % 50)};
            word = choices[random() % 3];
        }
        survive(broken, *reinterpret_cast<Request *>(junk));
    }
}

static void fill_large()
{
    Large large;
    for (int i = 0; i < 20000; i++) {
        large.tree[i] = large.table[i] = -i;
        large.named["key " + std::to_string(i)] = i;
        large.list.push_back(i);
    }
    measure(large);
}

// A search of the list touches a page at each step, and takes longer than the timer's period.
static void search_under_timer()
{
    Large large;
    std::vector<std::vector<char>> gaps(6000);
    for (int i = 0; i < 6000; i++) {
        large.list.push_back(i);
        gaps[i].reserve(4096);
    }
    signal(SIGALRM, [](int) {});
    itimerval timer = {{0, 200}, {0, 200}}, off = {};
    setitimer(ITIMER_REAL, &timer, nullptr);
    measure(large);
    setitimer(ITIMER_REAL, &off, nullptr);
}

static void show(const char *expression, const string &value)
{
    printf("%s\t%s\n", expression, value.c_str());
}

#define SHOW(...) show(#__VA_ARGS__, json(__VA_ARGS__))

static void show_wholes(Request &r)
{
    SHOW(r.path), SHOW(r.empty), SHOW(r.body);
    SHOW(r.view), SHOW(r.user), SHOW(r.nobody);
    SHOW(r.session), SHOW(r.watcher), SHOW(r.expired);
    SHOW(r.deadline), SHOW(r.zero), SHOW(r.never);
    SHOW(r.note), SHOW(r.no_note), SHOW(r.owner);
    SHOW(r.word), SHOW(r.real), SHOW(r.pair);
    SHOW(r.tuple), SHOW(r.array), SHOW(r.nothing);
    SHOW(r.span), SHOW(r.fixed), SHOW(r.references);
    SHOW(r.is_done), SHOW(r.items), SHOW(r.no_items);
    SHOW(r.words), SHOW(r.bits), SHOW(r.queue);
    SHOW(r.list), SHOW(r.no_list), SHOW(r.wide);
    SHOW(r.headers), SHOW(r.names), SHOW(r.no_names);
    SHOW(r.aligned), SHOW(r.falling), SHOW(r.repeated);
    SHOW(r.set), SHOW(r.users), SHOW(r.squares);
    SHOW(r.no_squares), SHOW(r.tags), SHOW(r.nested);
    SHOW(r.deep), SHOW(r.crowd);
}

static void show_parts(Request &r, int two)
{
    SHOW(r.user->name), SHOW(*r.user), SHOW(r.block[1]);
    SHOW(r.session->id), SHOW(r.session.use_count()), SHOW(r.nobody == nullptr);
    SHOW(r.crowd[0]->name), SHOW(*r.deadline), SHOW(r.deadline == 250);
    SHOW(r.never == 250), SHOW(r.never != 250), SHOW(r.never == std::nullopt);
    SHOW(!r.zero), SHOW(!r.never), SHOW(r.note == "noted");
    SHOW(r.note->size()), SHOW(r.owner->name), SHOW(r.owner.value().id);
    SHOW(r.no_note.has_value()), SHOW(r.real.index()), SHOW(r.pair.second);
    SHOW(r.array[two]), SHOW(r.array.size()), SHOW(r.span[1]);
    SHOW(r.references + 1), SHOW(r.items.size()), SHOW(r.items[two]);
    SHOW(r.items.back()), SHOW(r.no_items.empty()), SHOW(r.words[2]);
    SHOW(r.body[3]), SHOW(r.path.length()), SHOW(r.bits[69]);
    SHOW(r.bits.size()), SHOW(r.queue[100]), SHOW(r.queue.front());
    SHOW(r.list.back()), SHOW(r.headers["ho"]), SHOW(r.headers[""]);
    SHOW(r.headers["a key of many words"]), SHOW(r.headers.contains("hos")), SHOW(r.headers.size());
    SHOW(r.names[-9]), SHOW(r.names.at(two * 30)), SHOW(r.falling[5]);
    SHOW(r.set.count(-1)), SHOW(r.users["bo"].name), SHOW(r.squares[-4]);
    SHOW(r.squares[two]), SHOW(r.tags.contains("green")), SHOW(r.nested["a"]);
    SHOW(r.deep["a"][1]), SHOW(r.derived.level);
    show("r.tuple.1", json(std::get<1>(r.tuple)));
    show("r.tuple[2]", json(std::get<2>(r.tuple)));
    show("r.word.1", json(std::get<1>(r.word)));
    show("r.list[two]", json(r.list.back()));
    show("r.deep[\"a\"][1][1]", json(r.deep["a"][1].back()));
    show("r.headers.host", json(r.headers["host"]));
    show("r.watcher->id", json(r.watcher.lock()->id));
}

int main(int count, char **words)
{
    string mode = count > 1 ? words[1] : "";
    Request r;
    for (int i = 0; i < 70; i++) {
        r.bits.push_back(i % 3 == 0);
        r.names[i * 37 % 70 - 9] = std::to_string(i);
        r.queue.push_back(i);
        r.queue.push_front(-i);
    }
    r.derived.Right::level = 2;
    if (mode == "broken") {
        break_things();
    } else if (mode == "timer") {
        search_under_timer();
    } else if (mode == "large") {
        fill_large();
    } else {
        show_wholes(r);
        show_parts(r, 2);
        inspect(r, 2);
        CHECK(half(8) == 4 && !half(7));
    }
    if (mode == "wait")
        wait_with(r);
}
