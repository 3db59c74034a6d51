// The three lens models, a trial in each lane. Each has parameters of its own, of order one, in
// which its posterior is close to a straight valley.
#pragma once

#include "kernels/finite_source.hpp"
#include "measure/cost.hpp"
#include "measure/orbit.hpp"

namespace lcaccel::measure {

template <class T>
struct LensOf {
    T t0{}, t_E{}, u0{}, rho{}, pi_E_N{}, pi_E_E{};
};
using Lens = LensOf<double>;

inline Lens lens_in(const LensOf<Doubles>& all, size_t lane) {
    return {all.t0[lane],  all.t_E[lane],    all.u0[lane],
            all.rho[lane], all.pi_E_N[lane], all.pi_E_E[lane]};
}

// What the parameters are measured from, and in. It follows the best fit so far.
struct Frame {
    double origin = 0;  // the time at the centre of the signal
    double time_unit = 1, u_unit = 1;
    const ProjectedOrbit* orbit = nullptr;  // only for parallax
    ProjectedOrbit::State earth{};          // at the origin

    OnSky sun(double since) const {
        return orbit != nullptr ? orbit->offset(origin + since, earth, since) : OnSky{};
    }
};

// A time from the frame's origin, and the Sun's offset then.
struct Moment {
    Doubles since, north, east;
};

// A function of the parameters, with its slope by each.
template <size_t Size>
struct Sloped {
    Doubles value;
    Point<Size> by;
};

struct Hyperbolic {
    Doubles cosh, sinh, tanh;

    explicit Hyperbolic(Doubles x)
        : cosh((exp(x) + exp(-x)) / 2), sinh(exp(x) - cosh), tanh(sinh / cosh) {}
};

// The source's place at the origin, in polar form: psi, log D and log U. It is U Einstein radii,
// or D days of travel, from the lens, and t0 - origin = D tanh(psi). So t_E = D / U, u0 = U /
// cosh(psi), and with x = (t - origin) / D,
//
//     u^2 = U^2 ((x - tanh psi)^2 + 1 / cosh^2 psi).
//
// Once the peak is seen, these are t0, log(u0 t_E) and log(u0). Before that, the data fix D far
// better than they fix t0 or u0.
class PointLens {
  public:
    static constexpr size_t kSize = 3;
    static constexpr Point<kSize, double> kLowest{-9, -12, -10}, kHighest{9, 12, 2.3};
    static constexpr std::array<size_t, 2> kLoose{2, 0};  // those that data may leave open
    static constexpr double kBinWidth = 0.28;             // see Bins

    static Point<kSize, double> place(const Lens& lens, const Frame& frame) {
        const double ahead = lens.t0 - frame.origin, across = std::abs(lens.u0) * lens.t_E;
        const double distance = std::hypot(ahead, across);
        return {std::asinh(ahead / across), std::log(distance), std::log(distance / lens.t_E)};
    }

    PointLens(const Point<kSize>& p, const Frame& frame)
        : p_(p),
          psi_(p[0]),
          rate_(exp(-p[1])),
          separation_(exp(p[2])),
          u_squared_(square(separation_)),
          across_(1 / square(psi_.cosh)),
          origin_(frame.origin) {}

    LensOf<Doubles> lenses() const {
        return {origin_ + psi_.tanh / rate_, 1 / (rate_ * separation_), separation_ / psi_.cosh};
    }

    LCACCEL_INLINE Sloped<kSize> operator()(const Moment& at) const {
        const Doubles x = at.since * rate_, along = x - psi_.tanh;
        const Doubles q = u_squared_ * (along * along + across_);
        const DiscExcess<Doubles> excess = point_excess(q);
        const Doubles shared = -2 * u_squared_ * x * excess.by_u_squared;
        return {excess.value, {shared * across_, shared * along, 2 * q * excess.by_u_squared}};
    }

    Sloped<kSize> log_t_E() const { return {p_[1] - p_[2], {Doubles{}, splat(1.0), splat(-1.0)}}; }

    // u0 over the reach of the lens, which a large source extends.
    Sloped<kSize> log_impact() const {
        return {p_[2] - logarithm(psi_.cosh), {-psi_.tanh, Doubles{}, splat(1.0)}};
    }

    // Uniform in t0 and u0: dt0 du0 = D U / cosh(psi) dpsi dlog(U).
    template <size_t Slopes>
    void add_own_prior(Cost<Slopes>& cost) const {
        cost.add(2 * logarithm(psi_.cosh), 2 * psi_.tanh, across_, axis<kSize>(0));
        cost.add(-2 * (p_[1] + p_[2]), splat(-2.0), Doubles{},
                 Point<kSize>{Doubles{}, splat(1.0), splat(1.0)});
    }

  private:
    Point<kSize> p_;
    Hyperbolic psi_;
    Doubles rate_, separation_, u_squared_, across_;
    double origin_;
};

// The first three parameters of the other models: t0 in the frame's unit, log(t_E), and
// asinh(u0 / u_unit), which is a logarithm that can pass through zero.
template <size_t Size>
class Passage {
  public:
    static constexpr size_t kSize = Size;

    Sloped<Size> log_t_E() const { return {log_t_E_, axis<Size>(1)}; }

  protected:
    static Point<Size, double> place_passage(const Lens& lens, const Frame& frame) {
        return {(lens.t0 - frame.origin) / frame.time_unit, std::log(lens.t_E),
                std::asinh(lens.u0 / frame.u_unit)};
    }

    Passage(const Point<Size>& p, const Frame& frame)
        : frame_(frame),
          impact_(p[2]),
          ahead_(p[0] * frame.time_unit),
          log_t_E_(p[1]),
          rate_(exp(-p[1])),
          u0_(frame.u_unit * impact_.sinh),
          u0_slope_(frame.u_unit * impact_.cosh) {}

    LensOf<Doubles> passage() const { return {frame_.origin + ahead_, 1 / rate_, u0_}; }

    template <size_t Slopes>
    void add_uniform_u0(Cost<Slopes>& cost) const {
        cost.add(-2 * logarithm(impact_.cosh), -2 * impact_.tanh, Doubles{}, axis<Size>(2));
    }

    Frame frame_;
    Hyperbolic impact_;
    Doubles ahead_, log_t_E_, rate_, u0_, u0_slope_;
};

// Adds log(rho).
class FiniteSource : public Passage<4> {
  public:
    static constexpr Point<kSize, double> kLowest{-1e3, -12, -9, -11.5}, kHighest{1e3, 12, 9, 4.6};
    static constexpr std::array<size_t, 2> kLoose{2, 3};
    static constexpr double kBinWidth = 0.1;  // the limb is sharper than any point lens

    static Point<kSize, double> place(const Lens& lens, const Frame& frame) {
        Point<kSize, double> p = place_passage(lens, frame);
        p[3] = std::log(lens.rho);
        return p;
    }

    FiniteSource(const Point<kSize>& p, const Frame& frame)
        : Passage(p, frame), log_rho_(p[3]), rho_(exp(p[3])) {}

    LensOf<Doubles> lenses() const {
        LensOf<Doubles> all = passage();
        all.u0 = abs(all.u0);
        all.rho = rho_;
        return all;
    }

    LCACCEL_INLINE Sloped<kSize> operator()(const Moment& at) const {
        const Doubles along = (at.since - ahead_) * rate_;
        const DiscExcess<Doubles> excess = disc_excess(along * along + u0_ * u0_, rho_);
        const Doubles twice = 2 * excess.by_u_squared;
        return {excess.value,
                {-twice * along * rate_ * frame_.time_unit, -twice * along * along,
                 twice * u0_ * u0_slope_, excess.by_log_rho}};
    }

    Sloped<kSize> log_impact() const {
        const Doubles reach = 1 + rho_ * rho_;
        return {logarithm(square(u0_slope_) / reach) / 2,
                {Doubles{}, Doubles{}, impact_.tanh, -rho_ * rho_ / reach}};
    }

    // Normal in log(rho), wide enough for a dwarf behind a star and a giant behind a planet.
    template <size_t Slopes>
    void add_own_prior(Cost<Slopes>& cost) const {
        constexpr double kCentre = -4.6, kSpread = 3.5;  // 0.01, and 1.5 dex
        const Doubles pull = (log_rho_ - kCentre) / kSpread;
        cost.add(pull * pull, 2 * pull / kSpread, splat(1 / square(kSpread)), axis<kSize>(3));
        add_uniform_u0(cost);
    }

  private:
    Doubles log_rho_, rho_;
};

// Adds pi_E_N and pi_E_E. With s the Sun's offset from its straight path at t0, as north + i east,
// the source is at (t - t0) / t_E + i u0 + s conj(pi_E) (Gould 2004).
class Parallax : public Passage<5> {
  public:
    static constexpr Point<kSize, double> kLowest{-1e3, -12, -9, -20, -20},
        kHighest{1e3, 12, 9, 20, 20};
    static constexpr std::array<size_t, 3> kLoose{2, 3, 4};
    static constexpr double kBinWidth = 0.15;

    static Point<kSize, double> place(const Lens& lens, const Frame& frame) {
        Point<kSize, double> p = place_passage(lens, frame);
        p[3] = lens.pi_E_N;
        p[4] = lens.pi_E_E;
        return p;
    }

    Parallax(const Point<kSize>& p, const Frame& frame) : Passage(p, frame), pi_{p[3], p[4]} {
        // Moments hold the offset from the path at the origin, which differs by a straight line.
        std::array<ProjectedOrbit::State, kWidth> at_t0;
        for (size_t lane = 0; lane < kWidth; ++lane) {
            at_t0[lane] = frame.orbit->at(frame.origin + ahead_[lane]);
        }
        const auto each = [&](OnSky ProjectedOrbit::State::* part, OnSky less) {
            return Sky{from_lanes([&](size_t i) { return (at_t0[i].*part - less).real(); }),
                       from_lanes([&](size_t i) { return (at_t0[i].*part - less).imag(); })};
        };
        drift_ = each(&ProjectedOrbit::State::velocity, frame.earth.velocity);
        shift_ = each(&ProjectedOrbit::State::position, frame.earth.position) -
                 Sky{frame.earth.velocity.real() * ahead_, frame.earth.velocity.imag() * ahead_};
        turn_ = each(&ProjectedOrbit::State::acceleration, {}) * Sky{pi_.re, -pi_.im};
    }

    LensOf<Doubles> lenses() const {
        LensOf<Doubles> all = passage();
        all.pi_E_N = pi_.re;
        all.pi_E_E = pi_.im;
        return all;
    }

    LCACCEL_INLINE Sloped<kSize> operator()(const Moment& at) const {
        constexpr double kLeastSquare = 1e-16;  // the path may cross the lens
        const Doubles since = at.since - ahead_, along = since * rate_;
        const Sky sun = Sky{at.north, at.east} + shift_ + drift_.scaled(since);
        const Sky place = Sky{along, u0_} + sun * Sky{pi_.re, -pi_.im};
        const DiscExcess<Doubles> excess = point_excess(place.norm() + kLeastSquare);
        const auto [x, y] = place.scaled(2 * excess.by_u_squared);
        return {excess.value,
                {(since * (x * turn_.re + y * turn_.im) - x * rate_) * frame_.time_unit, -x * along,
                 y * u0_slope_, x * sun.re + y * sun.im, x * sun.im - y * sun.re}};
    }

    Sloped<kSize> log_impact() const {
        return {logarithm(u0_slope_), {Doubles{}, Doubles{}, impact_.tanh, Doubles{}, Doubles{}}};
    }

    // A two-dimensional Cauchy distribution: most lenses have 0.1 or so, and nearby ones over 1.
    template <size_t Slopes>
    void add_own_prior(Cost<Slopes>& cost) const {
        constexpr double kScale = 0.3;
        const Doubles spread = square(kScale) + pi_.norm(), bend = 3 / spread;
        cost.add(3 * logarithm(spread), 2 * bend * pi_.re, bend, axis<kSize>(3));
        cost.add(Doubles{}, 2 * bend * pi_.im, bend, axis<kSize>(4));
        add_uniform_u0(cost);
    }

  private:
    using Sky = Complex<Doubles>;

    Sky pi_, shift_{}, drift_{}, turn_{};
};

// The same parameters in every lane.
template <class Model>
Model model_at(const Point<Model::kSize, double>& at, const Frame& frame) {
    Point<Model::kSize> lanes;
    std::ranges::transform(at, lanes.begin(), [](double x) { return splat(x); });
    return {lanes, frame};
}

}  // namespace lcaccel::measure
