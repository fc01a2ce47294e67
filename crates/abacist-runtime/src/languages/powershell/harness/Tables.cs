// A user's tables, each as an array of objects.

using System;
using System.IO;
using System.Linq;
using System.Management.Automation;
using System.Text.RegularExpressions;
using static System.Globalization.CultureInfo;

namespace Abacist;

internal static class Tables
{
    /// <summary>The host wrote the file, so it has none of CSV's oddities.</summary>
    public static object[] Load(string name, string[] types)
    {
        var cells = Regex.Matches(File.ReadAllText($"../{name}.csv"), "(?:\"([^\"]*(?:\"\"[^\"]*)*)\"|([^,\n]*))[,\n]")
            .Select(found => found.Groups[1].Success ? found.Groups[1].Value.Replace("\"\"", "\"") : found.Length > 1 ? found.Groups[2].Value : null);
        var rows = cells.Chunk(types.Length).ToList();
        return rows.Skip(1).Select(row => (object)Record(rows[0], types, row)).ToArray();
    }

    private static PSObject Record(string[] names, string[] types, string[] row)
    {
        var record = new PSObject();
        for (var index = 0; index < names.Length; index++)
        {
            record.Properties.Add(new PSNoteProperty(names[index], Typed(row[index], types[index])));
        }
        return record;
    }

    /// <summary>From a text such as <c>-27:30:00.5</c>.</summary>
    private static TimeSpan Duration(string cell)
    {
        var parts = cell.TrimStart('-').Split(':').Select(part => decimal.Parse(part, InvariantCulture)).ToArray();
        var length = new TimeSpan((long)(((parts[0] * 60 + parts[1]) * 60 + parts[2]) * TimeSpan.TicksPerSecond));
        return cell.StartsWith('-') ? -length : length;
    }

    /// <summary>A cell is null if it is empty and has no quotes.</summary>
    private static object Typed(string cell, string type) => type switch
    {
        _ when cell == null => null,
        "raw_text" => cell,
        "bytes" => Convert.FromHexString(cell),
        _ when cell == "" => null,
        "integer" => long.Parse(cell, InvariantCulture),
        "wide_integer" => System.Numerics.BigInteger.Parse(cell, InvariantCulture),
        "time" or "duration" => Duration(cell),
        "decimal" => decimal.Parse(cell, InvariantCulture),
        "number" => double.Parse(cell, InvariantCulture),
        "boolean" => cell == "true",
        "date" or "datetime" => DateTime.Parse(cell, InvariantCulture),
        _ => cell,
    };
}
