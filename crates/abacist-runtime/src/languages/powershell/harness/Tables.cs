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
            .Select(found => found.Groups[1].Value.Replace("\"\"", "\"") + found.Groups[2].Value);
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

    private static object Typed(string cell, string type) => type switch
    {
        _ when cell == "" => null,
        "integer" => long.Parse(cell, InvariantCulture),
        "decimal" => decimal.Parse(cell, InvariantCulture),
        "number" => double.Parse(cell, InvariantCulture),
        "boolean" => cell == "true",
        "date" or "datetime" => DateTime.Parse(cell, InvariantCulture),
        _ => cell,
    };
}
