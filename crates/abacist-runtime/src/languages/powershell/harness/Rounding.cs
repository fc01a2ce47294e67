// Where integers overflow, PowerShell goes on with a rounded double, and `Measure-Object` always does.

using System;
using System.Linq;
using System.Management.Automation.Language;
using System.Text.RegularExpressions;

namespace Abacist;

internal static class Rounding
{
    private const double LargestExact = 9007199254740992;

    private static bool hasOnlyIntegers;

    /// <summary>From now on, a very large double is refused if the program had no fraction to make it from.</summary>
    public static void Check(Request request, ScriptBlockAst tree)
    {
        var hasFloats = request.Tables.Any(table => table.Skip(1).Contains("number"))
            || tree.Find(node => node is ConstantExpressionAst { Value: double or float }, true) != null
            || Regex.IsMatch(request.Source, @"(?i)\[(double|float|single)\]|::(Exp|E|PI|Sqrt|Sinh|Cosh)\b");
        hasOnlyIntegers = !hasFloats && (request.IsAnswering || request.Tables.Count > 0);
    }

    public static bool IsARoundedInteger(double number) =>
        hasOnlyIntegers && double.IsFinite(number) && Math.Abs(number) >= LargestExact;

    public static OverflowException Error(double number) =>
        new($"{number:R} is an integer that was rounded: compute it with [bigint] or [decimal]");
}
