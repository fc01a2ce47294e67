# Fixed programs. What they call is compiled at installation, and is then no pause to a real one.

"Each sandbox runs this too, which wakes the compiler and touches the pages that programs need."
const QUICK_SAMPLE = raw"""
    share(amount, parts) = amount / parts
    total = 0
    for hours in 1:3
        total += 12 * hours
    end
    answer = round(share(total, 4) + sum(n^2 for n in 1:4); digits=2)
    """

const SAMPLES = [
    QUICK_SAMPLE,
    raw"""
    for a in Any[7, 7.5, big(7), 7 // 2, big(7.5)], b in Any[2, 2.0, big(2), 2 // 1]
        for f in Any[+, -, *, /, ^, ÷, %, mod, max, min, <, <=, >, ==]
            Abacist.encode(f(a, b))
        end
    end
    for a in Any[7, 7.5, big(7), 7 // 2], f in Any[sqrt, cbrt, log, log2, log10, exp, sin, cos, tan, atan, abs, floor, ceil, round, float, string, println]
        f(a)
    end
    round(7.5; digits=2), round(Int, 7.5), floor(Int, 7.5), ceil(Int, 7.5), Int(7.0), 2π, π * 1.5, 1.5^2, 3^2
    factorial(5), factorial(big(25)), binomial(9, 2), binomial(big(9), 2), gcd(4, 6), lcm(4, 6), isqrt(9)
    big(2)^80, sum(digits(big(2)^80)), sum(digits(77)), powermod(2, 9, 7), parse(Int, "7"), parse(Float64, "7")
    2 * 3 * 4, 2 * 3 * 4.0, 2 * 3.0 * 4, 2.0 * 3 * 4, 2.0 * 3.0 * 4.0, 1 + 2 + 3, 1.0 + 2.0 + 3.0, rand(), rand(1:6)
    println("total: ", 7); println("total: ", 7.5); println("$(7) and $(7.5)"); print(7); println(true)
    for v in Any[[1, 2, 3], [1.5, 2.5, 3.5], 1:3]
        for f in Any[sum, prod, maximum, minimum, sort, reverse, cumsum, collect, length, println, Abacist.encode]
            f(v)
        end
        v .^ 2; v .* 2; v .* v; v ./ 2; v + v; v - v; 2v; v[2]; join(v, ", ")
    end
    Dict("a" => 1.5, "b" => 2.5), Dict("a" => 1, "b" => 2.5)
    answer = (1, "a", Dict("a" => 1, "b" => 2), (a=1.5,), Set([1]), 1 + 2im, 'c', nothing)
    """,
    raw"""
    using LinearAlgebra
    for A in Any[[4 1; 1 3], [4.0 1.0; 2.0 3.0], [4 1.5; 1.5 3]]
        for f in Any[det, inv, tr, rank, norm, transpose, adjoint, eigvals, eigvecs, eigen, lu, qr, svdvals, diag, cond, sum]
            f(A)
        end
        println(A); Abacist.encode(A); Abacist.encode(A'); A * A; A' * A; A * A'; A^3; A + A; A - 2I; 2A; A[1, 2]; eigen(A).values
        for b in Any[[1, 2], [1.0, 2.0]]
            A \ b; A * b; dot(b, b); norm(b); b' * b
        end
    end
    cross([1, 2, 3], [3, 2, 1]), cross([1.0, 2.0, 3.0], [3.0, 2.0, 1.0]), zeros(2, 2), ones(2), rand(2, 2)
    [1 2 3; 4 5 6; 7 8 10], [1.0 2.0 3.0; 4.0 5.0 6.0; 7.0 8.0 10.0], svd([4.0 1.0; 2.0 3.0]).S
    """,
    "x = (1 +",
    "1 ÷ 0",
    "undefined_name + 1",
    "[1, 2][3]",
    "sqrt(-1)",
    "1 + \"a\"",
    "error(\"a\")",
    "Int(1.5)",
    "while true; run(`ls`); zeros(10^10); write(\"/a\", 1); end; using Sockets",
]

function rehearse(scope::Module, source::String)
    run = Run(scope)
    tree = parsed(run, source)
    findings = check(tree, String[])
    json(map(spell, findings))
    watch_handlers!(tree)
    run.error === nothing && isempty(findings) && evaluate(run, tree)
    return Base.invokelatest(report, run, 0)
end

module Stage
import ..Abacist
end

"For the programs whose arithmetic is checked, which calls other functions."
module CheckedStage
import ..Abacist
end

function rehearse_everything()
    check_overflow(CheckedStage, Meta.parseall("using LinearAlgebra; a = 1"))
    for source in SAMPLES[1:3]
        status, fields = Base.invokelatest(rehearse, CheckedStage, source)
        status == 0 || error("a checked sample failed: $fields")
    end
    for (index, source) in enumerate(SAMPLES)
        status, fields = rehearse(Stage, source)
        # Those after the third are meant to fail.
        index > 3 || status == 0 || error("sample $index failed: $fields")
    end
    Base.invokelatest(Random.seed!, UInt64(1))
end
