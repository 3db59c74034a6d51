// Small files that are nothing but columns of plain decimals, as OGLE's are. Any other file is
// declined, and left to the general reader.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "support/parallel.hpp"

namespace lcaccel {

struct NumberFile {
    static constexpr std::size_t kKept = 3, kMaxBytes = 1U << 18U;
    static constexpr std::size_t kMaxRows = kMaxBytes / (2 * kKept);
    std::size_t width = 0;                        // columns in the file, or 0 if it was declined
    std::vector<std::array<double, kKept>> rows;  // their first three
};

class NumberFileReader {
  public:
    void read(const std::string& path, NumberFile& file) {
        const std::size_t size = load(path.c_str());
        text_[size] = '\n';  // stops every scan
        file.rows.clear();
        file.width = parse(text_.data(), text_.data() + size, file);
        if (file.width < NumberFile::kKept) {
            file = {};
        }
    }

  private:
    // Returns the size of a small regular file, now in text_, or else 0.
    std::size_t load(const char* path) {
        constexpr std::size_t kMaxBytes = NumberFile::kMaxBytes;
        // Opening a pipe would use up what its writer sends.
        struct stat status{};
        if (::stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
            static_cast<std::size_t>(status.st_size) >= kMaxBytes) {
            return 0;
        }
        const int file = ::open(path, O_RDONLY | O_CLOEXEC);
        if (file < 0) {
            return 0;
        }
        const std::size_t room = static_cast<std::size_t>(status.st_size) + 1;
        text_.resize(std::max(room, text_.size()));
        const ssize_t size = ::read(file, text_.data(), room);
        ::close(file);
        return size == status.st_size ? static_cast<std::size_t>(size) : 0;
    }

    // Returns the number of columns, or 0 unless every line that is not blank has that many.
    static std::size_t parse(const char* p, const char* end, NumberFile& file) {
        std::size_t width = 0;
        for (; p < end; ++p) {
            std::array<double, NumberFile::kKept> row{};
            std::size_t count = 0;
            for (;; ++count) {
                while (*p == ' ') {
                    ++p;
                }
                if (*p == '\n' || *p == '\r') {
                    break;
                }
                double number = 0;
                p = decimal(p, number);
                if (p == nullptr || (*p != ' ' && *p != '\n' && *p != '\r')) {
                    return 0;
                }
                if (count < row.size()) {
                    row[count] = number;
                }
            }
            if (count > 0) {
                if (width != 0 && count != width) {
                    return 0;
                }
                width = count;
                file.rows.push_back(row);
            }
        }
        return width;
    }

    // Up to 15 digits, and the power of ten, are exact in a double, so their quotient is correctly
    // rounded (Clinger 1990). Returns the end of the number, or null.
    static const char* decimal(const char* p, double& number) {
        static constexpr std::array<double, 16> kPowers{
            1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
        std::uint64_t digits = 0;
        const auto scan = [&] {
            const char* const first = p;
            for (unsigned digit = 0; (digit = static_cast<unsigned>(*p - '0')) < 10; ++p) {
                digits = digits * 10 + digit;
            }
            return static_cast<std::size_t>(p - first);
        };
        const bool negative = *p == '-';
        p += negative ? 1 : 0;
        const std::size_t whole = scan();
        std::size_t places = 0;
        if (*p == '.') {
            ++p;
            places = scan();
        }
        if (whole == 0 || whole + places >= kPowers.size()) {
            return nullptr;
        }
        const double size =
            static_cast<double>(static_cast<std::int64_t>(digits)) / kPowers[places];
        number = negative ? -size : size;
        return p;
    }

    std::string text_ = "\n";
};

// The first columns of many files, one after another, in columns that are `room` long.
struct NumberFiles {
    std::vector<std::int64_t> offsets{0}, widths;

    static std::size_t room_for(std::size_t files, std::size_t rows) {
        return std::min(files * NumberFile::kMaxRows, rows + rows / 4 + NumberFile::kMaxRows);
    }

    // Reads files until they have given about `rows` rows.
    void read(const std::vector<std::string>& paths, std::size_t rows, std::size_t threads,
              double* columns) {
        // Files are read some at a time into reused memory, which costs less than fresh pages. The
        // first few show how long they are.
        constexpr std::size_t kFirstFew = 8, kEachThread = 128, kMostThreads = 4;
        constexpr double kNanosecondsEach = 2e4;
        std::vector<NumberFile> files(
            std::min(paths.size(), kEachThread * std::min(threads, kMostThreads)));
        const std::size_t room = room_for(paths.size(), rows);
        for (std::size_t filled = 0; widths.size() < paths.size() && filled <= rows;) {
            const std::size_t first = widths.size();
            const std::size_t wanted =
                first == 0 ? kFirstFew : 1 + (rows - filled) / (1 + filled / first);
            const std::size_t count = std::min({wanted, files.size(), paths.size() - first});
            parallel_for<NumberFileReader>(
                {count, kNanosecondsEach * static_cast<double>(count), threads, [] {}},
                [&](std::size_t i, NumberFileReader& reader) {
                    reader.read(paths[first + i], files[i]);
                });
            for (std::size_t i = 0; i < count && filled + files[i].rows.size() <= room; ++i) {
                for (std::size_t k = 0; k < NumberFile::kKept; ++k) {
                    std::ranges::transform(files[i].rows, columns + k * room + filled,
                                           [k](const auto& row) { return row[k]; });
                }
                filled += files[i].rows.size();
                offsets.push_back(static_cast<std::int64_t>(filled));
                widths.push_back(static_cast<std::int64_t>(files[i].width));
            }
        }
    }
};

}  // namespace lcaccel
