// A function whose name is mostly template arguments.
#include <map>
#include <string>
#include <vector>

template <typename Index> __attribute__((noinline)) size_t measure(const Index &index)
{
    asm volatile("" ::: "memory");
    return sizeof index;
}

int main()
{
    std::map<std::string, std::vector<std::string>> index;
    return measure(index) + measure(std::pair(1, 2)) == 0;
}
