import java.io.BufferedReader;
import java.io.InputStreamReader;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.table.api.TableEnvironment;

/** Runs a job of Flink SQL in this process for each line of its input, and answers with how long it ran, or why it failed. */
public class Flink {
  public static void main(String[] args) throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      String[] parts = line.split("\t");
      try {
        System.out.println("answer: " + run(parts[0], parts[1], parts[2]) + "ms");
      } catch (Exception e) {
        Throwable cause = e;
        while (cause.getCause() != null) {
          cause = cause.getCause();
        }
        System.out.println("answer: " + cause);
      }
    }
    System.exit(0);
  }

  /** Takes settings as KEY=VALUE between spaces, the statement that declares the source, and the one that starts the job. */
  static long run(String settings, String source, String query) throws Exception {
    Configuration configuration = new Configuration();
    for (String setting : settings.split(" ")) {
      String[] pair = setting.split("=", 2);
      configuration.setString(pair[0], pair[1]);
    }
    TableEnvironment tables = TableEnvironment.create(configuration);
    tables.executeSql(source);
    JobClient job = tables.executeSql(query).getJobClient().orElseThrow();
    return job.getJobExecutionResult().get().getNetRuntime();
  }
}
