// A method with the standard library's types, which prints its values and throws once.
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

#include "check.h"

namespace shop
{

enum class Kind : unsigned char {
    Food,
    Tool = 200
};
int opened = 4;

struct Base {
    int id = 7;
    virtual ~Base() = default;
};

struct Cart : Base {
    std::string owner = "a name that is too long to be inline";
    std::vector<int> prices{3, 4, 5};

    TRACED int add(const std::string &name, int &index, Kind kind)
    {
        if (index == 1)
            throw std::runtime_error("sold out");
        int price = prices[index];
        printf("%s|%s|%d|%d|%s|%d|%d\n", name.c_str(), owner.c_str(), id, index,
               kind == Kind::Food ? "Food" : "Tool", opened, price);
        return price;
    }
};

} // namespace shop

int main()
{
    shop::Cart cart;
    for (int i = 0; i < 3; i++) {
        try {
            shop::opened += cart.add("tea", i, i ? shop::Kind::Tool : shop::Kind::Food);
        } catch (const std::runtime_error &) {
            shop::opened++;
        }
    }
}
