// A parallel loop on threads that live for one call, so that it is safe after fork.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace lcaccel {

struct Schedule {
    std::size_t items = 0;
    double nanoseconds = 0;  // a rough estimate of the whole job on one thread
    std::size_t threads = 1;
    std::function<void()> poll;  // runs on the caller's thread, and throws to stop the job
};

namespace detail {

class Job {
  public:
    explicit Job(const Schedule& schedule) : poll_(schedule.poll) {}

    // Runs one thread's share, and keeps the first exception for the caller.
    template <class Work>
    void take_part(Work&& work) {
        Job* const outer = std::exchange(current, this);
        try {
            work();
        } catch (...) {
            const std::lock_guard lock(mutex_);
            if (!stopped_.exchange(true)) {
                error_ = std::current_exception();
            }
        }
        current = outer;
    }

    void check() {
        if (stopped_.load(std::memory_order_relaxed)) {
            throw Stopped{};
        }
        if (std::this_thread::get_id() == caller_ && Clock::now() > next_poll_) {
            poll_();
            next_poll_ = Clock::now() + kPollInterval;
        }
    }

    void report_finished() {
        const std::lock_guard lock(mutex_);
        ++finished_;
        changed_.notify_one();
    }

    void poll_until_finished(std::size_t helpers) {
        std::unique_lock lock(mutex_);
        while (!changed_.wait_for(lock, kPollInterval, [&] { return finished_ == helpers; })) {
            lock.unlock();
            check();
            lock.lock();
        }
    }

    void rethrow() const {
        if (error_) {
            std::rethrow_exception(error_);
        }
    }

    static inline thread_local Job* current = nullptr;

  private:
    using Clock = std::chrono::steady_clock;
    struct Stopped : std::exception {};
    static constexpr std::chrono::milliseconds kPollInterval{100};

    const std::function<void()>& poll_;
    std::thread::id caller_ = std::this_thread::get_id();
    Clock::time_point next_poll_ = Clock::now() + kPollInterval;
    std::atomic<bool> stopped_ = false;
    std::exception_ptr error_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::size_t finished_ = 0;
};

}  // namespace detail

// Lets an interrupt stop work on one item. `size` is the elements handled since the last call:
// small steps are not worth a look at the clock.
inline void checkpoint(std::size_t size) {
    if (size >= 4096 && detail::Job::current != nullptr) {
        detail::Job::current->check();
    }
}

// Calls body(i, scratch) for each item. Each thread has one Scratch of its own.
template <class Scratch, class Body>
void parallel_for(const Schedule& schedule, Body&& body) {
    constexpr double kBlockNanoseconds = 50e3;
    constexpr double kSmallNanoseconds = 1e6;     // such a job's scratch is a few megabytes at most
    constexpr double kThreadNanoseconds = 150e3;  // below this, starting a thread does not pay
    const auto parts = [&](double each) {
        const double most = std::max(1.0, static_cast<double>(schedule.items));
        return static_cast<std::size_t>(std::clamp(schedule.nanoseconds / each, 1.0, most));
    };
    const std::size_t block =
        std::clamp<std::size_t>(schedule.items / parts(kBlockNanoseconds), 1, 256);
    const std::size_t threads = std::min(schedule.threads, parts(kThreadNanoseconds));

    detail::Job job(schedule);
    std::atomic<std::size_t> next = 0;
    const auto work = [&] {
        // Allocating would be much of a small job, so each leaves its scratch for the next to take.
        static std::atomic<Scratch*> kept = nullptr;
        const bool small = schedule.nanoseconds < kSmallNanoseconds;
        std::unique_ptr<Scratch> scratch(small ? kept.exchange(nullptr) : nullptr);
        if (!scratch) {
            scratch = std::make_unique<Scratch>();
        }
        for (std::size_t first = 0; (first = next.fetch_add(block)) < schedule.items; job.check()) {
            for (std::size_t i = first; i < std::min(first + block, schedule.items); ++i) {
                body(i, *scratch);
            }
        }
        if (small) {
            scratch.reset(kept.exchange(scratch.release()));
        }
    };
    std::vector<std::thread> helpers;
    job.take_part([&] {
        try {
            while (helpers.size() + 1 < threads) {
                helpers.emplace_back([&] {
                    job.take_part(work);
                    job.report_finished();
                });
            }
        } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
            // The system has no more threads to give. Those that started do all the work.
        }
        work();
        job.poll_until_finished(helpers.size());
    });
    for (std::thread& helper : helpers) {
        helper.join();
    }
    job.rethrow();
}

}  // namespace lcaccel
