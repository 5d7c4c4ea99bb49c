// What C++ adds: this, references, bases, namespaces, templates and the library's containers.
#include "check.h"

#include <string>
#include <string_view>
#include <vector>

namespace shop
{

enum class Size {
    small,
    large
};

int visits = 4;

struct Counted {
    int count = 3;
    virtual ~Counted() = default;
};

struct Shared {
    long shared = 77;
};

class Item : public Counted, public virtual Shared
{
  public:
    std::string name = "a name that is too long to be stored in place";
    Size size = Size::large;
    static int made;

    TRACED int weigh(const std::string &label, int &total, std::string copy, int after)
    {
        total += count + static_cast<int>(label.size() + copy.size()) + after;
        BARRIER();
        return total;
    }

    TRACED int operator*(int factor) const
    {
        return count * factor;
    }
};

int Item::made = 12;

template <typename T> TRACED T largest(const std::vector<T> &values, std::string_view tag)
{
    BARRIER();
    return values.back() + static_cast<T>(tag.size());
}

TRACED std::string greet(int times)
{
    return std::string(static_cast<size_t>(times), 'h');
}

TRACED int repeat(int count)
{
    int total = 0;
    auto add = [&](int step) {
        total += step * visits; /* lambda */
        BARRIER();
    };
    for (int i = 0; i < count; i++)
        add(i + 5); /* caller */
    return total;
}

} // namespace shop

int main()
{
    shop::Item item;
    int total = 10;
    item.weigh(std::string("nul\0inside", 10), total, "short", 8);
    total += item * 2;
    total += shop::repeat(2);
    total += shop::largest<int>({1, 2, 3}, "ints");
    total += static_cast<int>(shop::largest<double>({0.5}, "reals"));
    return shop::greet(3).size() + shop::visits + shop::Item::made + total == 0;
}
