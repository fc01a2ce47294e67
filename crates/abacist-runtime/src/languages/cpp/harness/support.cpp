// Linked into every program. It writes the program's `answer`, or what went wrong and where, to
// descriptor 3, as fields that each end with a null byte.

#include <cxxabi.h>
#include <execinfo.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <initializer_list>
#include <typeinfo>

#include "answer.hpp"

namespace abacist_harness {
namespace {

constexpr int DESCRIPTOR = 3;
constexpr int MOST_FRAMES = 32;

// Nothing here allocates: it also runs when the heap is full or damaged.
char pending[1 << 16];
char signal_stack[1 << 16];
size_t pending_bytes;
pid_t first_process;
void (*report_answer)(const void*);
const void* answer_keeper;

void flush() {
    for (size_t sent = 0; sent < pending_bytes && getpid() == first_process;) {
        ssize_t more = write(DESCRIPTOR, pending + sent, pending_bytes - sent);
        if (more <= 0) break;
        sent += more;
    }
    pending_bytes = 0;
}

void put_byte(char byte) {
    if (pending_bytes == sizeof pending) flush();
    pending[pending_bytes++] = byte;
}

void put_field(const char* text) { put(text), put_byte(0); }

template <class... Parts>
void put_formatted(const char* format, Parts... parts) {
    char text[64];
    snprintf(text, sizeof text, format, parts...);
    put(text);
}

// `skipped` frames are the harness's and the kernel's. All but a faulting one hold the address that
// follows their call.
[[noreturn, gnu::noinline]] void fail(const char* name, const char* message, int signal_number, int skipped = 0) {
    void* frames[MOST_FRAMES];
    int count = backtrace(frames, MOST_FRAMES);
    put_field("fault"), put_field(name), put_field(message);
    for (int at = skipped; at < count; at++) {
        put_formatted("%p ", static_cast<char*>(frames[at]) - (skipped && at == skipped ? 0 : 1));
    }
    put_byte(0), flush();
    fflush(stdout);
    _exit(128 + signal_number);
}

void on_signal(int number) {
    constexpr int BEFORE_THE_FAULT = 3;
    switch (number) {
        case SIGFPE: fail("SIGFPE", "an integer was divided by zero", number, BEFORE_THE_FAULT);
        case SIGILL: fail("SIGILL", "undefined arithmetic, such as an overflow or a division by zero", number, BEFORE_THE_FAULT);
        case SIGABRT: fail("SIGABRT", "the program aborted", number, BEFORE_THE_FAULT);
        default: fail("SIGSEGV", "a bad access to memory, or too deep a recursion", number, BEFORE_THE_FAULT);
    }
}

void on_uncaught() {
    const std::type_info* type = abi::__cxa_current_exception_type();
    if (!type) abort();
    const char* name = abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr);
    name = name ? name : type->name();
    try {
        throw;
    } catch (const std::exception& error) {
        fail(name, error.what(), SIGABRT);
    } catch (const char* text) {
        fail("exception", text, SIGABRT);
    } catch (...) {
        fail(name, "it was thrown, and never caught", SIGABRT);
    }
}

void report_at_exit() {
    if (report_answer) report_answer(answer_keeper);
}

[[gnu::constructor(101)]] void start() {
    first_process = getpid();
    // What was printed survives a timeout.
    setvbuf(stdout, nullptr, _IOLBF, 0);
    std::set_terminate(on_uncaught);
    stack_t stack{.ss_sp = signal_stack, .ss_flags = 0, .ss_size = sizeof signal_stack};
    sigaltstack(&stack, nullptr);
    struct sigaction action {};
    action.sa_handler = on_signal;
    action.sa_flags = SA_ONSTACK | SA_RESETHAND;
    for (int number : {SIGFPE, SIGILL, SIGABRT, SIGSEGV, SIGBUS, SIGTRAP}) sigaction(number, &action, nullptr);
}

template <class Float>
void put_shortest(Float number) {
    char digits[40] = {};
    std::to_chars(digits, digits + sizeof digits - 1, number);
    put("{\"number\":\""), put(digits), put("\"}");
}

}  // namespace

void put(const char* json) {
    while (*json) put_byte(*json++);
}

void put_text(const char* text, unsigned long length) {
    put_byte('"');
    for (const char* end = text + length; text < end; text++) {
        bool is_plain = static_cast<unsigned char>(*text) >= ' ' && *text != '"' && *text != '\\';
        is_plain ? put_byte(*text) : put_formatted("\\u%04x", *text);
    }
    put_byte('"');
}

void put_integer(unsigned __int128 size, bool is_negative) {
    if (is_negative) put_byte('-');
    if (size >= 10) put_integer(size / 10, false);
    put_byte(static_cast<char>('0' + size % 10));
}

void put_number(double number) { put_shortest(number); }

void put_number(float number) { put_shortest(number); }

void put_date(int year, unsigned month, unsigned day) { put_formatted("{\"date\":\"%04d-%02u-%02u\"}", year, month, day); }

void begin_step(const char* line, const char* name) { put_field("step"), put_field(line), put_field(name); }

void begin_value() { put_field("value"); }

void end_value() { put_byte(0), flush(); }

void keep_at_exit(void (*report)(const void*), const void* keeper) {
    report_answer = report, answer_keeper = keeper;
    // Registered after `answer` was made, so it runs before that is destroyed.
    if (report) atexit(report_at_exit);
}

}  // namespace abacist_harness

extern "C" void __assert_fail(const char* claim, const char*, unsigned, const char*) noexcept {
    abacist_harness::fail("AssertionError", claim, SIGABRT);
}

// Where `_GLIBCXX_ASSERTIONS` finds an index out of range, or the like.
namespace std {
void __glibcxx_assert_fail(const char*, int, const char*, const char* claim) noexcept {
    char message[200];
    snprintf(message, sizeof message, "a container was misused: `%s` does not hold", claim ? claim : "its rule");
    abacist_harness::fail("AssertionError", message, SIGABRT);
}
}  // namespace std
