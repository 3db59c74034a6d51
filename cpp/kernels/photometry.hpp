// A curve in the form that the searches work on: float fluxes above each band's median, in units
// of that band's noise. The flux's scale and offset, and the errors' scale, drop out here.
#pragma once

#include "kernels/points.hpp"
#include "numeric/robust.hpp"

namespace lcaccel {

// The magnitude of unit flux.
inline constexpr double kZeroPoint = 22;

struct FluxBand {
    Band source;            // its place in the Points
    size_t begin = 0;       // its place here: a whole number of vectors, with weight 0 past `size`
    size_t size = 0;
    double median = 0;      // in the input's units
    double unit = 0;        // as a flux, or for magnitudes as a share of the median's flux
    float error_scale = 0;  // point-to-point noise over the stated errors; 0 if there are none

    size_t end() const { return begin + whole_vectors<float>(size); }
};

class Photometry {
  public:
    static constexpr size_t kLeastInBand = 3;  // fewer cannot show both a baseline and a change

    Buffer<double> time;
    Buffer<float> flux, weight;  // weight is one over the error, and typically 1
    std::vector<FluxBand> bands;
    size_t size = 0, padded = 0;
    double first_time = 0, last_time = 0;
    bool varies = false;

    // Takes sorted points.
    void prepare(const Points& points) {
        bands.clear();
        size = padded = 0;
        varies = false;
        first_time = kInfinity<double>;
        last_time = -kInfinity<double>;
        for (const Band& band : points.bands) {
            if (band.size >= kLeastInBand) {
                padded = bands.emplace_back(FluxBand{band, padded, band.size}).end();
                size += band.size;
                first_time = std::min(first_time, points.time[band.begin]);
                last_time = std::max(last_time, points.time[band.begin + band.size - 1]);
            }
        }
        time.reserve(padded);
        flux.reserve(padded);
        weight.reserve(padded);
        for (FluxBand& band : bands) {
            checkpoint(band.size);
            to_flux(points, band);
            to_noise_units(band);
        }
    }

    // The times of the vector of points at i, from an epoch.
    LCACCEL_INLINE Floats since(double epoch, size_t i) const {
        return narrow<float>([&](size_t k) { return load(&time[i + k]) - epoch; });
    }

    // The positions of the points of all bands in order of time, or null for a single band.
    const std::uint32_t* chronology() {
        if (bands.size() == 1) {
            return nullptr;
        }
        double* key = keys_.reserve(size);
        std::uint32_t* position = positions_.reserve(size);
        for (size_t at = 0; const FluxBand& band : bands) {
            std::copy_n(&time[band.begin], band.size, key + at);
            std::iota(position + at, position + at + band.size, static_cast<std::uint32_t>(band.begin));
            at += band.size;
        }
        // Ties go by significance, so that the order of the bands has no effect.
        const auto signal = [&](size_t i) { return flux[position[i]] * weight[position[i]]; };
        const std::uint32_t* order = sorter_.order(key, size, [&](size_t a, size_t b) { return signal(a) < signal(b); });
        std::transform(order, order + size, order_.reserve(size), [&](size_t i) { return position[i]; });
        return order_.data();
    }

    // A band's flux, in the input's units or for magnitudes at kZeroPoint, is offset + scale * flux.
    static std::pair<double, double> offset_and_scale(const FluxBand& band, bool is_mag) {
        const double median = is_mag ? std::pow(10.0, -0.4 * (band.median - kZeroPoint)) : band.median;
        return {median, is_mag ? median * band.unit : band.unit};
    }

  private:
    // Fills `flux` and, for now with the errors, `weight`.
    void to_flux(const Points& points, FluxBand& band) {
        const double* t = &points.time[band.source.begin];
        const double* value = &points.value[band.source.begin];
        const double* error = &points.error[band.source.begin];
        const size_t n = band.size;
        const auto [lower, upper] = middle_values(value, n, moments(value, n, value[0]));
        const double median = band.median = points.is_mag ? upper : lower;
        band.unit = 1;
        if (!points.is_mag) {
            const auto spread = trimmed_mean<double>(n, [&](size_t i) { return abs(load(value + i) - median); });
            band.unit = spread > 1e-100 ? spread : error[0];
        }
        const double scale = points.is_mag ? -0.4 * std::numbers::ln10 : 1 / band.unit;
        const bool is_mag = points.is_mag, has_errors = band.source.has_errors;
        double* times = &time[band.begin];
        float *fluxes = &flux[band.begin], *errors = &weight[band.begin];
        for_vectors<float>(n, [&](size_t i, auto inside) {
            for (const size_t at : {i, i + kLanes<double>}) {
                const auto own = lane_numbers<double>() + static_cast<double>(at) < static_cast<double>(n);
                store(times + at, own ? load(t + at) : splat(t[n - 1]));
            }
            Floats y = inside(narrow<float>([&](size_t k) { return (load(value + i + k) - median) * scale; }));
            Floats sigma = inside(narrow<float>([&](size_t k) { return load(error + i + k) * std::abs(scale); }));
            if (is_mag) {
                const Floats ratio = exp(y);
                y = ratio - 1;
                sigma *= ratio;
            }
            store(fluxes + i, clamp(y, -1e8F, 1e8F));
            store(errors + i, has_errors ? clamp(sigma, 1e-12F, 1e12F) : splat(1.F));
        });
    }

    void to_noise_units(FluxBand& band) {
        float *y = &flux[band.begin], *w = &weight[band.begin];
        const size_t n = band.size;
        const auto typical = trimmed_mean<float>(n, [&](size_t i) { return load(w + i); });
        const float steps = trimmed_mean<float>(n - 1, [&](size_t i) {
            return abs(load(y + i + 1) - load(y + i)) / (load(w + i) + load(w + i + 1));
        });
        varies = varies || steps > 0;
        // Noise-free input would otherwise have no bound on its significance.
        float scale = steps * kSigmaPerMeanAbsolute * std::numbers::sqrt2_v<float>;
        scale = std::max(scale, band.source.has_errors ? 0.1F : 1e-6F);
        band.error_scale = band.source.has_errors ? scale : 0;
        band.unit *= static_cast<double>(scale * typical);
        const float inverse = 1 / (scale * typical);
        for_vectors<float>(n, [&](size_t i, auto inside) {
            store(y + i, clamp(load(y + i) * inverse, -1e6F, 1e6F));
            store(w + i, inside(clamp(typical / load(w + i), 1e-6F, 1e3F)));
        });
    }

    Sorter sorter_;
    Buffer<double> keys_;
    Buffer<std::uint32_t> positions_, order_;
};

// Fills `to` with value(i) for each point, in the order that Photometry::chronology gave.
template <class Source>
LCACCEL_INLINE void in_time_order(const Photometry& curve, const std::uint32_t* order, Source value, float* to, Buffer<float>& spare) {
    float* by_band = order == nullptr ? to : spare.reserve(curve.padded);
    for (size_t i = 0; i < curve.padded; i += kLanes<float>) {
        store(by_band + i, value(i));
    }
    if (order != nullptr) {
        std::transform(order, order + curve.size, to, [&](size_t i) { return by_band[i]; });
    }
}

}  // namespace lcaccel
