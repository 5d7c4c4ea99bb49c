// Writes the standard library's values as JSON, through their public interfaces alone.
#ifndef PRINTED_H
#define PRINTED_H

#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <variant>

template <typename T> constexpr bool is_text = std::is_convertible_v<T, std::string_view>;

template <typename T> std::string json(const T &value);

template <typename T> std::string json_of_range(const T &range)
{
    std::string text;
    for (const auto &element : range)
        text += (text.empty() ? "" : ",") + json(element);
    return "[" + text + "]";
}

template <typename T> std::string json_of_map(const T &map)
{
    // Only a map whose keys are unique has at().
    constexpr bool is_object = is_text<typename T::key_type> && requires
    {
        map.at(map.begin()->first);
    };
    std::string text;
    for (const auto &[key, value] : map) {
        text += text.empty() ? "" : ",";
        text += is_object ? json(key) + ":" + json(value) : json(std::tie(key, value));
    }
    return is_object ? "{" + text + "}" : "[" + text + "]";
}

template <typename T> std::string json(const T &value)
{
    if constexpr (std::is_same_v<T, bool> ||
                  (std::is_convertible_v<T, bool> && requires { value.operator bool(); })) {
        return value ? "true" : "false";
    } else if constexpr (std::is_arithmetic_v<T>) {
        return std::to_string(value);
    } else if constexpr (is_text<T>) {
        return '"' + std::string(value) + '"';
    } else if constexpr (std::is_pointer_v<T>) {
        char text[32];
        snprintf(text, sizeof text, "\"0x%lx\"", reinterpret_cast<unsigned long>(value));
        return text;
    } else if constexpr (requires { value.as_json(); }) {
        return value.as_json();
    } else if constexpr (requires { value.get(); }) {
        return json(value.get());
    } else if constexpr (requires { value.lock(); }) {
        return json(value.lock());
    } else if constexpr (requires { value.load(); }) {
        return json(value.load());
    } else if constexpr (requires { value.has_value(); }) {
        return value ? json(*value) : "null";
    } else if constexpr (requires { value.index(); }) {
        return std::visit([](const auto &held) { return json(held); }, value);
    } else if constexpr (requires { value.first; }) {
        return "{\"first\":" + json(value.first) + ",\"second\":" + json(value.second) + "}";
    } else if constexpr (requires { typename T::mapped_type; }) {
        return json_of_map(value);
    } else if constexpr (requires { value.begin(); }) {
        return json_of_range(value);
    } else {
        std::string text;
        std::apply([&](const auto &...parts) { ((text += "," + json(parts)), ...); }, value);
        return "[" + text.substr(1) + "]";
    }
}

#endif
