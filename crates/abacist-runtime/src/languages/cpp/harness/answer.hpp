// Describes a program's `answer` as the tree that the host reads (`Datum` in abacist-types).
#ifndef ABACIST_ANSWER_HPP
#define ABACIST_ANSWER_HPP

#include <tuple>
#include <type_traits>

namespace abacist_harness {

// In support.cpp.
void put(const char* json);
void put_text(const char* text, unsigned long length);
void put_integer(unsigned __int128 size, bool is_negative);
void put_number(double number);
void put_number(float number);
void put_date(int year, unsigned month, unsigned day);
void begin_step(const char* line, const char* name);
void begin_value();
void end_value();
void keep_at_exit(void (*report)(const void*), const void* keeper);

template <class T>
concept Text = requires(const T& text) { text.find_first_not_of('a'), text.data(); };

template <class T>
concept Collection = std::is_array_v<T> || requires(const T& items) { items.begin() != items.end(); };

template <class T>
void encode(const T& value);

template <class T>
void encode_key(const T& key) {
    if constexpr (Text<T>) {
        put_text(key.data(), key.size());
    } else if constexpr (std::is_same_v<T, char>) {
        put_text(&key, 1);
    } else {
        put("\""), put_integer(key < 0 ? -static_cast<unsigned __int128>(key) : key, key < 0), put("\"");
    }
}

template <class T>
void encode_collection(const T& items) {
    constexpr bool is_map = requires { requires Text<typename T::key_type> || std::is_integral_v<typename T::key_type>; typename T::mapped_type; };
    const char* comma = "";
    put(is_map ? "{\"map\":[" : "{\"list\":[");
    for (const auto& item : items) {
        put(comma), comma = ",";
        if constexpr (is_map) {
            put("["), encode_key(item.first), put(","), encode(item.second), put("]");
        } else {
            encode(item);
        }
    }
    put("]}");
}

template <class T>
void encode(const T& value) {
    if constexpr (std::is_same_v<T, bool>) {
        put(value ? "{\"boolean\":true}" : "{\"boolean\":false}");
    } else if constexpr (Text<T> || std::is_same_v<T, char>) {
        put("{\"text\":"), encode_key(value), put("}");
    } else if constexpr (std::is_convertible_v<const T&, const char*>) {
        put("{\"text\":"), put_text(value, __builtin_strlen(value)), put("}");
    } else if constexpr (std::is_integral_v<T>) {
        put("{\"integer\":"), encode_key(value), put("}");
    } else if constexpr (std::is_floating_point_v<T>) {
        put_number(static_cast<std::conditional_t<std::is_same_v<T, float>, float, double>>(value));
    } else if constexpr (Collection<T>) {
        encode_collection(value);
    } else if constexpr (requires { std::tuple_size<T>::value; }) {
        const char* comma = "";
        put("{\"list\":[");
        std::apply([&](const auto&... parts) { ((put(comma), comma = ",", encode(parts)), ...); }, value);
        put("]}");
    } else if constexpr (std::is_enum_v<T>) {
        encode(+static_cast<std::underlying_type_t<T>>(value));
    } else if constexpr (requires { value.load(); }) {
        encode(value.load());
    } else if constexpr (requires { value.to_string(); }) {
        encode(value.to_string());
    } else if constexpr (requires { value.has_value(), *value; }) {
        value.has_value() ? encode(*value) : put("\"null\"");
    } else if constexpr (requires { value.year(), value.month(), value.day(); }) {
        put_date(int(value.year()), unsigned(value.month()), unsigned(value.day()));
    } else {
        // This is no JSON, by which the harness knows.
        put("?");
    }
}

// Reports the value that a name has after a line, unless that is long.
template <class T>
void step(const char* line, const char* name, const T& value) {
    if constexpr (requires { value.size() > 0; }) {
        if (value.size() > 100) return;
    }
    if constexpr (sizeof value < 1000 && !std::is_pointer_v<T>) begin_step(line, name), encode(value), end_value();
}

// Declared just after `answer`, it reports that just before its end, or at `exit`.
template <class T>
struct Keeper {
    const T& answer;

    explicit Keeper(const T& watched) : answer(watched) { keep_at_exit(report, this); }

    ~Keeper() { report(this), keep_at_exit(nullptr, nullptr); }

    static void report(const void* keeper) {
        begin_value(), encode(static_cast<const Keeper*>(keeper)->answer), end_value();
    }
};

}  // namespace abacist_harness

#endif
